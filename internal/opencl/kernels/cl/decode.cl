// Attention for a few rows, where the time goes to reading. Keys and values go straight to the registers of the items
// that multiply them. A tile has ROWS rows, and one key for each of the ITEMS.

// LANES neighbours share the dot products of as many keys.
#define LANE (OWN % LANES)
#define KEY(n) ((n) * (ITEMS / LANES) + OWN / LANES)
#define PART(r, lane, key) ((local real *)parts)[((r) * LANES + (lane)) * (ITEMS + 8) + (key)]
// An item has about LOADS under way at once, which are so many steps along each of its keys.
#define STEPS ((LOADS + LANES - 1) / LANES)
// The maximum of a row's scores is first taken in this many runs.
#define RUNS 8

// dot_parts leaves each lane's part of the dot products in local memory.
INLINE void dot_parts(const Attention *p, local real4 *parts, local const real4 *queries, Input k, local const long *key_starts) {
    real dots[LANES][ROWS];
    long starts[LANES];
    UNROLLED for (int n = 0; n < LANES; n++) {
        starts[n] = key_starts[KEY(n)];
        each_row(r) dots[n][r] = 0;
    }
    ROLLED for (int first = 4 * LANE; first < p->head_size; first += 4 * LANES * STEPS) {
        Held held[STEPS][LANES];
        UNROLLED for (int step = 0; step < STEPS; step++) UNROLLED for (int n = 0; n < LANES; n++) {
            const int d = first + 4 * LANES * step;
            held[step][n] = request(k, TYPE, ALIGNED, starts[n] + d * spacing(ALIGNED, p->k.s3), p->k.s3, starts[n] < 0 ? 0 : p->head_size - d);
        }
        UNROLLED for (int step = 0; step < STEPS; step++) each_row(r) {
            const real4 query = queries[r * QUERY_QUADS + first / 4 + LANES * step];
            UNROLLED for (int n = 0; n < LANES; n++) dots[n][r] = add_dot(dots[n][r], query, receive(TYPE, ALIGNED, held[step][n]));
        }
    }
    UNROLLED for (int n = 0; n < LANES; n++) each_row(r) PART(r, LANE, KEY(n)) = dots[n][r];
}

// add_values sums four columns of every so many of a tile's keys.
INLINE void add_values(const Attention *p, real4 sums[ROWS], local const real *weights, Input v, local const long *value_starts,
                       int column, int first, int end, int apart) {
    ROLLED for (; first < end; first += LOADS * apart) {
        Held held[LOADS];
        UNROLLED for (int n = 0; n < LOADS; n++) {
            const long start = first + n * apart < end ? value_starts[first + n * apart] : ABSENT;
            held[n] = request(v, TYPE, ALIGNED, start + column * p->v.s3, p->v.s3, start < 0 ? 0 : p->value_size - column);
        }
        UNROLLED for (int n = 0; n < LOADS; n++) {
            const real4 value = receive(TYPE, ALIGNED, held[n]);
            each_row(r) sums[r] += weights[min(first + n * apart, ITEMS - 1) * ROWS + r] * value;
        }
    }
}

TILED ATTENTION(decode) {
    local real4 queries[ROWS * QUERY_QUADS], parts[ROWS * LANES * (ITEMS + 8) / 4];
    local real weights[ITEMS * ROWS] __attribute__((aligned(16))), peaks[RUNS * ROWS] __attribute__((aligned(16)));
    local long key_starts[ITEMS], value_starts[ITEMS];
    local int2 rows[ROWS];

    const Task t = task_of(&p, GROUP, ROWS, ITEMS, 4 * ITEMS, q_lengths, kv_lengths, cumulative_q, cumulative_kv, fault);
    ROLLED for (int r = OWN; r < ROWS; r += ITEMS) rows[r] = row_at(&p, t, r);
    synchronise();
    ROLLED for (int e = OWN; e < ROWS * QUERY_QUADS; e += ITEMS) {
        const long start = query_start(&p, t, rows[e / QUERY_QUADS]);
        const int d = e % QUERY_QUADS * 4;
        queries[e] = gather(q, TYPE, start + d * p.q.s3, p.q.s3, start < 0 ? 0 : p.head_size - d);
    }
    const int2 plain = plain_keys(&p, t, rows[0], rows[ROWS - 1]);
    // For the values, items stand in bands that are as wide as the slice.
    const int quads = min((p.value_size - t.first_column + 3) / 4, ITEMS), bands = ITEMS / quads, band = OWN / quads;

    real maximum[ROWS], sum[ROWS];
    real4 total[ROWS];
    each_row(r) maximum[r] = -INFINITY, sum[r] = 0, total[r] = 0;

    ROLLED for (int first_key = t.keys.x; first_key < t.keys.y; first_key += ITEMS) {
        const long2 starts = starts_of(&p, t, first_key + OWN, block_table, fault);
        key_starts[OWN] = starts.x;
        synchronise();
        value_starts[OWN] = starts.y;
        dot_parts(&p, parts, queries, k, key_starts);
        synchronise();

        local real *const scores = weights + OWN * ROWS;
        each_row(r) {
            real dot = 0;
            UNROLLED for (int lane = 0; lane < LANES; lane++) dot += PART(r, lane, OWN);
            scores[r] = scaled(&p, dot);
        }
        if (first_key < plain.x || first_key + ITEMS > plain.y)
            ROLLED for (int r = 0; r < ROWS; r++) scores[r] = adjusted(&p, options_of(&p, t, rows[r], slopes), first_key + OWN, scores[r], mask);
        synchronise();
        ROLLED for (int e = OWN; e < RUNS * ROWS; e += ITEMS) {
            real peak = -INFINITY;
            for (int i = e; i < ITEMS * ROWS; i += RUNS * ROWS) peak = fmax(peak, weights[i]);
            peaks[e] = peak;
        }
        synchronise();
        // Each tile is summed from zero, so that rounding errors grow with the tiles and not with the keys.
        real4 added[ROWS];
        each_row(r) {
            real highest = maximum[r];
            UNROLLED for (int run = 0; run < RUNS; run++) highest = fmax(highest, peaks[run * ROWS + r]);
            const real factor = weight(maximum[r], highest);
            sum[r] = sum[r] * factor + (scores[r] = weight(scores[r], highest));
            maximum[r] = highest, total[r] *= factor, added[r] = 0;
        }
        synchronise();
        add_values(&p, added, weights, v, value_starts, t.first_column + OWN % quads * 4, band, band < bands ? min(t.keys.y - first_key, ITEMS) : 0, bands);
        each_row(r) total[r] += added[r];
    }

    synchronise();
    each_row(r) weights[OWN * ROWS + r] = sum[r], parts[r * ITEMS + OWN] = total[r];
    if (OWN == 0) each_row(r) peaks[r] = maximum[r];
    synchronise();
    ROLLED for (int r = OWN; r < ROWS; r += ITEMS) {
        real whole = 0;
        for (int i = 0; i < ITEMS; i++) whole += weights[i * ROWS + r];
        peaks[r] = conclude(&p, t, rows[r], peaks[r], whole, sinks, lse, scratch);
    }
    synchronise();
    ROLLED for (int e = OWN; e < ROWS * quads; e += ITEMS) {
        const int r = e / quads, quad = e % quads;
        real4 whole = 0;
        for (int i = 0; i < bands; i++) whole += parts[r * ITEMS + i * quads + quad];
        deliver(&p, t, rows[r], t.first_column + 4 * quad, whole, peaks[r], out, scratch);
    }
}
