// Products whose matrices are too small for a tile. They are summed four columns of a row at a time.

INLINE real4 sum_terms(const Product *p, Input a, Input b, long outer, long inner, int row, int column, int first, int end, int step) {
    const long a_start = at(p->a, outer, inner, row, 0), b_start = at(p->b, outer, inner, 0, column);
    real4 sum = 0;
    for (long d = first; d < end; d += step)
        sum += load(a, A_TYPE, a_start + d * p->a.s3) * gather(b, B_TYPE, b_start + d * p->b.s2, p->b.s3, p->columns - column);
    return sum;
}

#if SHARERS == 1

// An item takes a whole sum.
PRODUCT(direct) {
    long outer = ITEM;
    const int column = take(&outer, (p.columns + 3) / 4) * 4, row = take(&outer, p.rows);
    const long inner = take(&outer, p.inner);
    if (outer < p.outer) finish(&p, out, bias, outer, inner, row, column, sum_terms(&p, a, b, outer, inner, row, column, 0, p.depth, 1));
}

#else

// A work group of up to SHARERS items takes a split of a sum.
PRODUCT(direct) {
    local real4 sums[SHARERS];
    const int own = get_local_id(0), items = get_local_size(0);
    long matrix = GROUP;
    const int column = take(&matrix, (p.columns + 3) / 4) * 4, row = take(&matrix, p.rows);
    const int split = take(&matrix, p.splits), first = split * p.split_depth;
    long outer = matrix;
    const long inner = take(&outer, p.inner);
    sums[own] = sum_terms(&p, a, b, outer, inner, row, column, first + own, first + min(p.depth - first, p.split_depth), items);
    for (int apart = SHARERS / 2; apart > 0; apart /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < apart && own + apart < items) sums[own] += sums[own + apart];
    }
    if (own > 0) return;
    if (p.splits > 1) *partial_of(&p, scratch, matrix, split, row, column) = sums[0];
    else finish(&p, out, bias, outer, inner, row, column, sums[0]);
}

#endif
