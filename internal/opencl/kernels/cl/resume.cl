// Merges the splits of attention into the result over earlier keys, which out and the pairs in lse hold.
// An item takes a whole row, since it replaces the pair that every column needs.
ATTENTION(resume) {
    long b = ITEM;
    const int row = take(&b, p.queries), head = take(&b, p.heads);
    if (b >= p.batch) return;

    const long pair = at(p.lse, b, head, row, 0);
    const real earlier_sum = exp(load(lse, REAL, pair + p.lse.s3));
    const real earlier = earlier_sum == 0 ? -INFINITY : load(lse, REAL, pair);
    real maximum = earlier;
    for (int split = 0; split < p.splits; split++) maximum = fmax(maximum, partial_of(&p, scratch, b, head, row, split)[0]);
    real sum = earlier_sum * weight(earlier, maximum), kept = sum;
    for (int split = 0; split < p.splits; split++) {
        global const real *const partial = partial_of(&p, scratch, b, head, row, split);
        sum += weight(partial[0], maximum) * partial[1];
    }
    if (sum == 0) return;
    kept /= sum;
    for (int split = 0; split < p.splits; split++, kept = 1) {
        global const real *const partial = partial_of(&p, scratch, b, head, row, split);
        const real share = weight(partial[0], maximum) / sum;
        for (int column = 0; column < p.value_size; column++) {
            const long index = at(p.out, b, head, row, column);
            store(out, REAL, index, kept * load(out, REAL, index) + share * partial[2 + column]);
        }
    }
    store(lse, REAL, pair, maximum);
    store(lse, REAL, pair + p.lse.s3, log(sum));
}
