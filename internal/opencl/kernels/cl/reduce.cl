// Adds the splits of a product, in order. An item takes four columns of a row.
PRODUCT(reduce) {
    long matrix = ITEM;
    const int column = take(&matrix, (p.columns + 3) / 4) * 4, row = take(&matrix, p.rows);
    long outer = matrix;
    const long inner = take(&outer, p.inner);
    if (outer >= p.outer) return;
    real4 sum = 0;
    OVERLAPPED for (int split = 0; split < p.splits; split++) sum += *partial_of(&p, scratch, matrix, split, row, column);
    finish(&p, out, bias, outer, inner, row, column, sum);
}
