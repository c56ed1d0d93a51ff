// The matrix product. A work group takes a tile of out and a split of the depth. While it multiplies one chunk
// of each operand in local memory, the next is on its way to registers.

// Chunks are stored depth first. The pitches are in quads, and padded for the items that transpose as they store.
#define A_PITCH (TILE_ROWS / 4 + 1)
#define B_PITCH (TILE_COLUMNS / 4 + 1)

// OPERAND reads chunks of a matrix that the host has turned so that its last axis is the denser one, and says
// whether that is the depth. What lies past the matrix is zero. A fetch reports whether it read whole quads.
#define OPERAND(name, ELEMENT, SIDE, PITCH, DEEP) \
    enum { name##_quads = SIDE * DEPTH / 4, name##_width = (DEEP ? DEPTH : SIDE) / 4, name##_share = SHARE(name##_quads) }; \
    INLINE bool fetch_##name(Held held[name##_share], Input from, const Tensor t, long start, int side, int depth) { \
        const bool whole = t.quads && side >= SIDE && depth >= DEPTH; \
        UNROLLED for (int n = 0; n < name##_share; n++) { \
            const uint e = (get_local_id(0) + n * ITEMS) % name##_quads; \
            const int outer = e / name##_width, inner = e % name##_width * 4; \
            if (whole) held[n] = request(from, ELEMENT, true, start + outer * t.s2 + inner, 1, 4); \
        } \
        if (whole) return true; \
        UNROLLED for (int n = 0; n < name##_share; n++) { \
            const uint e = (get_local_id(0) + n * ITEMS) % name##_quads; \
            const int outer = e / name##_width, inner = e % name##_width * 4; \
            const int count = outer < (DEEP ? side : depth) ? (DEEP ? depth : side) - inner : 0; \
            held[n] = request(from, ELEMENT, false, start + outer * t.s2 + inner * t.s3, t.s3, count); \
        } \
        return false; \
    } \
    INLINE void deposit_##name(local real4 *chunk, const Held held[name##_share], bool whole) { \
        UNROLLED for (int n = 0; n < name##_share; n++) { \
            const uint e = get_local_id(0) + n * ITEMS, outer = e / name##_width, inner = e % name##_width; \
            if (name##_quads % ITEMS != 0 && e >= name##_quads) break; \
            local real *const first = (local real *)(chunk + 4 * inner * PITCH) + outer; \
            const real4 x = receive(ELEMENT, whole, held[n]); \
            if (DEEP) first[0] = x.x, first[4 * PITCH] = x.y, first[8 * PITCH] = x.z, first[12 * PITCH] = x.w; \
            else chunk[outer * PITCH + inner] = x; \
        } \
    }

OPERAND(a, A_TYPE, TILE_ROWS, A_PITCH, A_DEEP)
OPERAND(b, B_TYPE, TILE_COLUMNS, B_PITCH, B_DEEP)

TILED PRODUCT(matmul) {
    local real4 a_chunks[2][DEPTH * A_PITCH], b_chunks[2][DEPTH * B_PITCH];

    long matrix = GROUP;
    const int first_row = take(&matrix, (p.rows + TILE_ROWS - 1) / TILE_ROWS) * TILE_ROWS;
    const int first_column = take(&matrix, (p.columns + TILE_COLUMNS - 1) / TILE_COLUMNS) * TILE_COLUMNS;
    const int split = take(&matrix, p.splits), first_depth = split * p.split_depth;
    long outer = matrix;
    const long inner = take(&outer, p.inner);
    const int rows = p.rows - first_row, columns = p.columns - first_column;

    long a_start = A_DEEP ? at(p.a, outer, inner, first_row, first_depth) : at(p.a, outer, inner, first_depth, first_row);
    long b_start = B_DEEP ? at(p.b, outer, inner, first_column, first_depth) : at(p.b, outer, inner, first_depth, first_column);
    int depth = min(p.depth - first_depth, p.split_depth);
    Held a_held[a_share], b_held[b_share];
    bool a_whole = fetch_a(a_held, a, p.a, a_start, rows, depth), b_whole = fetch_b(b_held, b, p.b, b_start, columns, depth);

    Sums sums;
    each_sum(i, c) sums[i][c] = 0;
    ROLLED for (int turn = 0; depth > 0; turn ^= 1) {
        deposit_a(a_chunks[turn], a_held, a_whole);
        deposit_b(b_chunks[turn], b_held, b_whole);
        synchronise();
        depth -= DEPTH;
        a_start += DEPTH * (A_DEEP ? p.a.s3 : p.a.s2), b_start += DEPTH * (B_DEEP ? p.b.s3 : p.b.s2);
        a_whole = fetch_a(a_held, a, p.a, a_start, rows, depth);
        b_whole = fetch_b(b_held, b, p.b, b_start, columns, depth);
        UNROLLED for (int d = 0; d < DEPTH; d++) add_outer(sums, a_chunks[turn] + d * A_PITCH, b_chunks[turn] + d * B_PITCH);
    }

    each_sum(i, c) {
        const int row = first_row + ROW(i), column = first_column + COLUMN(c);
        if (row >= p.rows || column >= p.columns) continue;
        if (p.splits > 1) *partial_of(&p, scratch, matrix, split, row, column) = sums[i][c];
        else finish(&p, out, bias, outer, inner, row, column, sums[i][c]);
    }
}
