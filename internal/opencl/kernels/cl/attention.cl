// Attention for many rows. Both products are summed in registers from chunks in local memory.

#define TILE_KEYS (LANE_KEYS * LANES)
#define KEY(n) ((n) * LANES + LANE)

// Pitches are in quads, and padded so that neighbouring items use different banks.
#define QUERY_PITCH (QUERY_DEPTH / 4 + 1)
#define KEY_PITCH (DEPTH / 4 + 1)
#define VALUE_PITCH (TILE_COLUMNS / 4)
#define WEIGHT_PITCH (TILE_ROWS / 4 + 2)
#define CHUNK_QUADS (TILE_KEYS * KEY_PITCH > VALUE_KEYS * VALUE_PITCH ? TILE_KEYS * KEY_PITCH : VALUE_KEYS * VALUE_PITCH)
#define WEIGHT(key, row) ((local real *)weights)[(key) * 4 * WEIGHT_PITCH + (row)]

typedef real Scores[LANE_KEYS][ITEM_ROWS];

#define each_score(n, i) UNROLLED for (int n = 0; n < LANE_KEYS; n++) UNROLLED for (int i = 0; i < ITEM_ROWS; i++)

// STAGE copies some columns of the rows that start at the given indices to local memory. Whatever lies past
// the row's size, or in an absent row, is zero. All the loads are issued before the first is awaited.
#define STAGE(name, ROWS, QUADS, PITCH) \
    INLINE void name(local real4 *to, Input from, const Tensor t, local const long *starts, int first, int size) { \
        Held held[SHARE(ROWS * QUADS)]; \
        UNROLLED for (int n = 0; n < SHARE(ROWS * QUADS); n++) { \
            const uint e = min((uint)OWN + n * ITEMS, (uint)(ROWS * QUADS - 1)); \
            const int column = first + e % QUADS * 4; \
            const long start = starts[e / QUADS]; \
            held[n] = request(from, TYPE, ALIGNED, start + column * spacing(ALIGNED, t.s3), t.s3, start < 0 ? 0 : size - column); \
        } \
        UNROLLED for (int n = 0; n < SHARE(ROWS * QUADS); n++) { \
            const uint e = OWN + n * ITEMS; \
            if (ROWS * QUADS % ITEMS == 0 || e < ROWS * QUADS) to[e / QUADS * PITCH + e % QUADS] = receive(TYPE, ALIGNED, held[n]); \
        } \
    }

STAGE(stage_queries, TILE_ROWS, (DEPTH / 4), QUERY_PITCH)
STAGE(stage_keys, TILE_KEYS, (DEPTH / 4), KEY_PITCH)
STAGE(stage_values, VALUE_KEYS, VALUE_PITCH, VALUE_PITCH)

INLINE void add_dots(Scores scores, local const real4 *queries, local const real4 *keys) {
    UNROLLED for (int d = 0; d < DEPTH / 4; d++) {
        real4 key[LANE_KEYS];
        UNROLLED for (int n = 0; n < LANE_KEYS; n++) key[n] = keys[KEY(n) * KEY_PITCH + d];
        UNROLLED for (int i = 0; i < ITEM_ROWS; i++) {
            const real4 query = queries[ROW(i) * QUERY_PITCH + d];
            UNROLLED for (int n = 0; n < LANE_KEYS; n++) scores[n][i] = add_dot(scores[n][i], query, key[n]);
        }
    }
}

// put writes one number for each of the item's rows, at a key.
INLINE void put(local real4 *weights, int key, const real x[ITEM_ROWS]) {
    UNROLLED for (int r = 0; r < ROW_QUADS; r++)
        weights[key * WEIGHT_PITCH + r * BANDS + BAND] = (real4)(x[4 * r], x[4 * r + 1], x[4 * r + 2], x[4 * r + 3]);
}

// adjust applies every option to the item's scores, in local memory so that one copy of the code serves them all.
INLINE void adjust(const Attention *p, const Task t, int first_key, local real4 *weights, local const int2 *rows, Input mask, Input slopes) {
    ROLLED for (int i = 0; i < ITEM_ROWS; i++) {
        const Options o = options_of(p, t, rows[ROW(i)], slopes);
        ROLLED for (int n = 0; n < LANE_KEYS; n++) WEIGHT(KEY(n), ROW(i)) = adjusted(p, o, first_key + KEY(n), WEIGHT(KEY(n), ROW(i)), mask);
    }
}

TILED ATTENTION(attention) {
    local real4 queries[TILE_ROWS * QUERY_PITCH], chunk[CHUNK_QUADS], weights[TILE_KEYS * WEIGHT_PITCH];
    local real maxima[TILE_ROWS], factors[TILE_ROWS];
    local long query_starts[TILE_ROWS], key_starts[TILE_KEYS], value_starts[TILE_KEYS];
    local int2 rows[TILE_ROWS]; // the query and the head

    const Task t = task_of(&p, GROUP, TILE_ROWS, TILE_KEYS, TILE_COLUMNS, q_lengths, kv_lengths, cumulative_q, cumulative_kv, fault);
    ROLLED for (int r = OWN; r < TILE_ROWS; r += ITEMS) {
        rows[r] = row_at(&p, t, r);
        query_starts[r] = query_start(&p, t, rows[r]);
        maxima[r] = -INFINITY;
    }
    synchronise();
    const int2 plain = plain_keys(&p, t, rows[0], rows[TILE_ROWS - 1]);

    Sums total;
    real sum[ITEM_ROWS];
    each_sum(i, c) total[i][c] = 0, sum[i] = 0;

    ROLLED for (int first_key = t.keys.x; first_key < t.keys.y; first_key += TILE_KEYS) {
        ROLLED for (int n = OWN; n < TILE_KEYS; n += ITEMS) {
            const long2 starts = starts_of(&p, t, first_key + n, block_table, fault);
            key_starts[n] = starts.x, value_starts[n] = starts.y;
        }
        synchronise();

        Scores scores;
        each_score(n, i) scores[n][i] = 0;
        ROLLED for (int d = 0; d < p.head_size; d += DEPTH) {
            // Queries stay in local memory if they fit.
            local real4 *const part = queries + d % QUERY_DEPTH / 4;
            if (first_key == t.keys.x || p.head_size > QUERY_DEPTH) stage_queries(part, q, p.q, query_starts, d, p.head_size);
            stage_keys(chunk, k, p.k, key_starts, d, p.head_size);
            synchronise();
            add_dots(scores, part, chunk);
            synchronise();
        }
        each_score(n, i) scores[n][i] = scaled(&p, scores[n][i]);
        if (first_key < plain.x || first_key + TILE_KEYS > plain.y) {
            UNROLLED for (int n = 0; n < LANE_KEYS; n++) put(weights, KEY(n), scores[n]);
            adjust(&p, t, first_key, weights, rows, mask, slopes);
            each_score(n, i) scores[n][i] = WEIGHT(KEY(n), ROW(i));
        }

        real highest[ITEM_ROWS];
        each_score(n, i) highest[i] = n == 0 ? scores[n][i] : fmax(highest[i], scores[n][i]);
        put(weights, LANE, highest);
        synchronise();
        ROLLED for (int r = OWN; r < TILE_ROWS; r += ITEMS) {
            real maximum = maxima[r];
            UNROLLED for (int lane = 0; lane < LANES; lane++) maximum = fmax(maximum, WEIGHT(lane, r));
            factors[r] = weight(maxima[r], maximum);
            maxima[r] = maximum;
        }
        synchronise();
        UNROLLED for (int i = 0; i < ITEM_ROWS; i++) {
            real added = 0;
            UNROLLED for (int n = 0; n < LANE_KEYS; n++) added += scores[n][i] = weight(scores[n][i], maxima[ROW(i)]);
            sum[i] = sum[i] * factors[ROW(i)] + added;
        }
        UNROLLED for (int n = 0; n < LANE_KEYS; n++) put(weights, KEY(n), scores[n]);

        // Each tile is summed from zero, so that rounding errors grow with the tiles and not with the keys.
        Sums added;
        each_sum(i, c) added[i][c] = 0;
        ROLLED for (int n = 0; n < TILE_KEYS; n += VALUE_KEYS) {
            stage_values(chunk, v, p.v, value_starts + n, t.first_column, p.value_size);
            synchronise();
            UNROLLED for (int j = 0; j < VALUE_KEYS; j++) add_outer(added, weights + (n + j) * WEIGHT_PITCH, chunk + j * VALUE_PITCH);
            synchronise();
        }
        each_sum(i, c) total[i][c] = total[i][c] * factors[ROW(i)] + added[i][c];
    }

    put(weights, LANE, sum);
    synchronise();
    ROLLED for (int r = OWN; r < TILE_ROWS; r += ITEMS) {
        real whole = 0;
        ROLLED for (int lane = 0; lane < LANES; lane++) whole += WEIGHT(lane, r);
        factors[r] = conclude(&p, t, rows[r], maxima[r], whole, sinks, lse, scratch);
    }
    synchronise();
    each_sum(i, c) deliver(&p, t, rows[ROW(i)], t.first_column + COLUMN(c), total[i][c], factors[ROW(i)], out, scratch);
}
