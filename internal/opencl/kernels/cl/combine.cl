// Joins the splits of attention, in order. An item takes one element of out.
ATTENTION(combine) {
    long b = ITEM;
    const int column = take(&b, p.value_size), row = take(&b, p.queries), head = take(&b, p.heads);
    if (b >= (p.cumulative_q.type ? 1 : p.batch)) return;

    real maximum = -INFINITY, sum = 0, total = 0;
    OVERLAPPED for (int split = 0; split < p.splits; split++) maximum = fmax(maximum, partial_of(&p, scratch, b, head, row, split)[0]);
    OVERLAPPED for (int split = 0; split < p.splits; split++) {
        global const real *const partial = partial_of(&p, scratch, b, head, row, split);
        const real factor = weight(partial[0], maximum);
        sum += factor * partial[1];
        total += factor * partial[2 + column];
    }
    total *= add_sink(&p, sinks, head, &maximum, &sum);
    store(out, p.out.type, at(p.out, b, head, row, column), normalise(total, sum));
    if (column == 0 && p.lse.type) store(lse, REAL, at(p.lse, b, head, row, 0), log_sum(maximum, sum));
}
