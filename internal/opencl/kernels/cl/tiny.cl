// Batches of matrices so small that sharing anything costs more than it saves. An item sums four columns of a row.
PRODUCT(tiny) {
    long outer = ITEM;
    const int column = take(&outer, (p.columns + 3) / 4) * 4, row = take(&outer, p.rows);
    const long inner = take(&outer, p.inner);
    if (outer >= p.outer) return;
    const long a_start = at(p.a, outer, inner, row, 0), b_start = at(p.b, outer, inner, 0, column);
    real4 sum = 0;
    for (long d = 0; d < p.depth; d++)
        sum += load(a, A_TYPE, a_start + d * p.a.s3) * gather(b, B_TYPE, b_start + d * p.b.s2, p.b.s3, p.columns - column);
    finish(&p, out, bias, outer, inner, row, column, sum);
}
