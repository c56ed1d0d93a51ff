// A work group is BANDS by LANES items, and each owns some rows and columns of a tile.

#define ITEMS (LANES * BANDS)

// Neighbouring items alternate between two bands, so that pairs of them read the same quad of either operand.
// GPUs serve such reads of local memory in half the cycles.
#define PAIRED (BANDS > 1 ? 2 : 1)
#define LANE (OWN / PAIRED % LANES)
#define BAND (OWN % PAIRED + OWN / (PAIRED * LANES) * PAIRED)

#define TILE_ROWS (4 * ROW_QUADS * BANDS)
#define TILE_COLUMNS (4 * COLUMN_QUADS * LANES)
#define ITEM_ROWS (4 * ROW_QUADS)
#define ROW(i) (((i) / 4 * BANDS + BAND) * 4 + (i) % 4)
#define COLUMN(quad) (((quad) * LANES + LANE) * 4)

#define SHARE(count) (((count) + ITEMS - 1) / ITEMS)

typedef real4 Sums[ITEM_ROWS][COLUMN_QUADS];

#define each_sum(i, c) UNROLLED for (int i = 0; i < ITEM_ROWS; i++) UNROLLED for (int c = 0; c < COLUMN_QUADS; c++)

// add_outer adds the product of a column of the tile's rows and a row of its columns.
INLINE void add_outer(Sums sums, local const real4 *column, local const real4 *row) {
    real4 left[ROW_QUADS], right[COLUMN_QUADS];
    UNROLLED for (int r = 0; r < ROW_QUADS; r++) left[r] = column[r * BANDS + BAND];
    UNROLLED for (int c = 0; c < COLUMN_QUADS; c++) right[c] = row[c * LANES + LANE];
    UNROLLED for (int r = 0; r < ROW_QUADS; r++) UNROLLED for (int c = 0; c < COLUMN_QUADS; c++) {
        sums[4 * r][c] += left[r].x * right[c];
        sums[4 * r + 1][c] += left[r].y * right[c];
        sums[4 * r + 2][c] += left[r].z * right[c];
        sums[4 * r + 3][c] += left[r].w * right[c];
    }
}
