// Products with too few rows for a tile, whose operands go straight to registers. A piece is ROWS rows by four columns
// of a split of out, and p.sharers of a work group's ITEMS share its sums. The host has turned b so that its last axis
// is the denser one, and B_DEEP says that this is the depth.

typedef struct {
    long matrix, outer, inner;
    int split, row, column;
} Piece;

INLINE Piece piece_of(const Product *p, long index) {
    Piece c;
    c.column = take(&index, (p->columns + 3) / 4) * 4, c.row = take(&index, (p->rows + ROWS - 1) / ROWS) * ROWS, c.split = take(&index, p->splits);
    c.matrix = c.outer = index;
    c.inner = take(&c.outer, p->inner);
    return c;
}

// sum_terms takes four terms at a time, and leaves those between to the other sharers.
INLINE void sum_terms(const Product *p, real4 sums[ROWS], Input a, Input b, const Piece c, int sharer) {
    const int first = c.split * p->split_depth, depth = min(p->depth - first, p->split_depth), apart = 4 * p->sharers;
    const long a_step = spacing(A_ALIGNED, p->a.s3), b_step = B_DEEP ? spacing(B_ALIGNED, p->b.s3) : p->b.s2;
    const long a_start = at(p->a, c.outer, c.inner, c.row, first);
    const long b_start = B_DEEP ? at(p->b, c.outer, c.inner, c.column, first) : at(p->b, c.outer, c.inner, first, c.column);
    const int rows = p->rows - c.row, columns = p->columns - c.column;
    ROLLED for (long next = 4 * sharer; next < depth; next += STEPS * apart) {
        Held held[STEPS][4];
        UNROLLED for (int step = 0; step < STEPS; step++) UNROLLED for (int i = 0; i < 4; i++) {
            const long d = next + step * apart;
            const int left = depth - d, count = B_DEEP ? (i < columns ? left : 0) : (i < left ? columns : 0);
            held[step][i] = request(b, B_TYPE, B_ALIGNED, b_start + d * b_step + i * p->b.s2, p->b.s3, count);
        }
        UNROLLED for (int step = 0; step < STEPS; step++) {
            const long d = next + step * apart;
            Held held_rows[ROWS];
            each_row(r) held_rows[r] = request(a, A_TYPE, A_ALIGNED, a_start + r * p->a.s2 + d * a_step, a_step, r < rows ? depth - d : 0);
            real4 y[4];
            UNROLLED for (int i = 0; i < 4; i++) y[i] = receive(B_TYPE, B_ALIGNED, held[step][i]);
            each_row(r) {
                const real4 x = receive(A_TYPE, A_ALIGNED, held_rows[r]), sum = sums[r];
                if (B_DEEP) sums[r] = (real4)(add_dot(sum.x, x, y[0]), add_dot(sum.y, x, y[1]), add_dot(sum.z, x, y[2]), add_dot(sum.w, x, y[3]));
                else sums[r] = sum + x.x * y[0] + x.y * y[1] + x.z * y[2] + x.w * y[3];
            }
        }
    }
}

TILED PRODUCT(direct) {
    local real4 shares[ROWS][ITEMS];
    // Neighbouring items read neighbouring parts of b.
    const int pieces = ITEMS / p.sharers, place = B_DEEP ? OWN / p.sharers : OWN % pieces, sharer = B_DEEP ? OWN % p.sharers : OWN / pieces;
    const Piece c = piece_of(&p, GROUP * pieces + place);

    real4 sums[ROWS];
    each_row(r) sums[r] = 0;
    if (c.outer < p.outer) sum_terms(&p, sums, a, b, c, sharer);
    each_row(r) shares[r][sharer * pieces + place] = sums[r];
    synchronise();
    if (c.outer >= p.outer) return;
    ROLLED for (int r = sharer; r < min(ROWS, p.rows - c.row); r += p.sharers) {
        real4 sum = 0;
        for (int i = place; i < ITEMS; i += pieces) sum += shares[r][i];
        if (p.splits > 1) *partial_of(&p, scratch, c.matrix, c.split, c.row + r, c.column) = sum;
        else finish(&p, out, bias, c.outer, c.inner, c.row + r, c.column, sum);
    }
}
