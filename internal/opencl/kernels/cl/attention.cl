// Fused attention. A work group takes a tile of rows, which interleaves the query heads of one KV head, a slice of
// the columns of v, and a split of the keys. Both products are summed in registers from chunks in local memory.

#define TILE_KEYS (LANE_KEYS * LANES)
#define KEY(n) ((n) * LANES + LANE)

// Pitches are in quads, and padded so that neighbouring items use different banks.
#define QUERY_PITCH (QUERY_DEPTH / 4 + 1)
#define KEY_PITCH (DEPTH / 4 + 1)
#define VALUE_PITCH (TILE_COLUMNS / 4)
#define WEIGHT_PITCH (TILE_ROWS / 4 + 2)
#define CHUNK_QUADS (TILE_KEYS * KEY_PITCH > VALUE_KEYS * VALUE_PITCH ? TILE_KEYS * KEY_PITCH : VALUE_KEYS * VALUE_PITCH)
#define WEIGHT(key, row) ((local real *)weights)[(key) * 4 * WEIGHT_PITCH + (row)]

#define ABSENT (-1L)

typedef real Scores[LANE_KEYS][ITEM_ROWS];

#define each_score(n, i) UNROLLED for (int n = 0; n < LANE_KEYS; n++) UNROLLED for (int i = 0; i < ITEM_ROWS; i++)

// STAGE copies some columns of the rows that start at the given indices to local memory. Whatever lies past
// the row's size, or in an absent row, is zero. All the loads are issued before the first is awaited.
#define STAGE(name, ROWS, QUADS, PITCH) \
    INLINE void name(local real4 *to, Input from, const Tensor t, local const long *starts, int first, int size) { \
        if (t.quads) { \
            real4 held[SHARE(ROWS * QUADS)]; \
            UNROLLED for (int n = 0; n < SHARE(ROWS * QUADS); n++) { \
                const uint e = min((uint)get_local_id(0) + n * ITEMS, (uint)(ROWS * QUADS - 1)); \
                const int column = first + e % QUADS * 4; \
                const bool present = starts[e / QUADS] >= 0 && column < size; \
                const real4 x = load_quad(from, TYPE, present ? starts[e / QUADS] + column : t.offset); \
                held[n] = present ? x : (real4)0; \
            } \
            UNROLLED for (int n = 0; n < SHARE(ROWS * QUADS); n++) { \
                const uint e = get_local_id(0) + n * ITEMS; \
                if (ROWS * QUADS % ITEMS == 0 || e < ROWS * QUADS) to[e / QUADS * PITCH + e % QUADS] = held[n]; \
            } \
            return; \
        } \
        ROLLED for (uint e = get_local_id(0); e < ROWS * QUADS * 4; e += ITEMS) { \
            const int row = e / (4 * QUADS), column = e % (4 * QUADS); \
            const bool present = starts[row] >= 0 && first + column < size; \
            ((local real *)to)[row * 4 * PITCH + column] = present ? load(from, TYPE, starts[row] + (first + column) * t.s3) : 0; \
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
            UNROLLED for (int n = 0; n < LANE_KEYS; n++) {
                scores[n][i] += query.x * key[n].x;
                scores[n][i] += query.y * key[n].y;
                scores[n][i] += query.z * key[n].z;
                scores[n][i] += query.w * key[n].w;
            }
        }
    }
}

// put writes one number for each of the item's rows, at a key.
INLINE void put(local real4 *weights, int key, const real x[ITEM_ROWS]) {
    UNROLLED for (int r = 0; r < ROW_QUADS; r++)
        weights[key * WEIGHT_PITCH + r * BANDS + BAND] = (real4)(x[4 * r], x[4 * r + 1], x[4 * r + 2], x[4 * r + 3]);
}

// adjust applies every option to the item's scores, in local memory so that one copy of the code serves them all.
INLINE void adjust(const Attention *p, const Sequence s, int b, int first_key, local real4 *weights, local const int2 *rows,
                   Input mask, Input slopes) {
    ROLLED for (int i = 0; i < ITEM_ROWS; i++) {
        const int query = rows[ROW(i)].x, head = rows[ROW(i)].y;
        const int2 seen = visible(p, s, query);
        const real slope = p->slopes.type ? load(slopes, p->slopes.type, at(p->slopes, head, 0, 0, 0)) : 0;
        const long mask_row = at(p->mask, b, head, query, 0);
        ROLLED for (int n = 0; n < LANE_KEYS; n++) {
            const int key = first_key + KEY(n);
            real score = WEIGHT(KEY(n), ROW(i));
            bool hidden = key < seen.x || key >= seen.y;
            if (p->softcap) score = scalar(p->softcap) * tanh(score / scalar(p->softcap));
            if (p->slopes.type) score -= slope * abs(s.position + query - key);
            if (p->mask.type && !hidden) {
                const long index = mask_row + key * p->mask.s3;
                const real bias = p->mask.type == BOOL ? (mask[index] ? 0 : -INFINITY) : load(mask, p->mask.type, index);
                hidden = bias == -INFINITY;
                score += bias;
            }
            WEIGHT(KEY(n), ROW(i)) = hidden ? -INFINITY : score;
        }
    }
}

// entry_of gives the batch entry of a tile, and leaves the tile's number within it. Packed entry b starts at the tile
// that holds its first row, plus b, which leaves room for every entry's last, partial tile.
INLINE int entry_of(const Attention *p, Input cumulative_q, long *tile) {
    if (!p->cumulative_q.type) {
        long b = *tile;
        *tile = take(&b, p->entry_tiles);
        return b;
    }
    int low = 0, high = p->batch;
    long start = 0;
    while (low < high) {
        const int middle = (low + high + 1) / 2;
        const long first = clamp(load_integer(cumulative_q, p->cumulative_q, middle, 0), 0L, (long)p->queries) * p->group / TILE_ROWS + middle;
        if (first <= *tile) low = middle, start = first;
        else high = middle - 1;
    }
    *tile -= start;
    return low;
}

// keys_of gives the keys that a split takes of those that the tile's rows see, in whole tiles.
INLINE int2 keys_of(const Attention *p, const Sequence s, long first_row, int split) {
    const long first_query = first_row / p->group, last_query = min((first_row + TILE_ROWS - 1) / p->group, (long)s.queries - 1);
    if (first_query > last_query) return 0;
    const int first = visible(p, s, first_query).x, end = visible(p, s, last_query).y;
    const int share = ((end - first + TILE_KEYS - 1) / TILE_KEYS + p->splits - 1) / p->splits * TILE_KEYS;
    return (int2)(first + split * share, min(first + (split + 1) * share, end));
}

TILED ATTENTION(attention) {
    local real4 queries[TILE_ROWS * QUERY_PITCH], chunk[CHUNK_QUADS], weights[TILE_KEYS * WEIGHT_PITCH];
    local real maxima[TILE_ROWS], factors[TILE_ROWS];
    local long query_starts[TILE_ROWS], key_starts[TILE_KEYS], value_starts[TILE_KEYS];
    local int2 rows[TILE_ROWS]; // the query and the head

    // The last tiles see the most keys under a causal mask, so they start first.
    long tile = p.groups - 1 - GROUP;
    const int first_column = take(&tile, p.slices) * TILE_COLUMNS, split = take(&tile, p.splits), kv_head = take(&tile, p.kv_heads);
    // A bad cumulative length may hide its own entry from the search, so each is also checked by its number.
    if (p.cumulative_q.type && tile <= p.batch) span_of(cumulative_q, p.cumulative_q, tile, p.batch, p.queries, fault, FAULT_CUMULATIVE_Q);
    const int b = entry_of(&p, cumulative_q, &tile);
    const Sequence s = sequence_of(&p, b, q_lengths, kv_lengths, cumulative_q, cumulative_kv, fault);
    const int2 keys = keys_of(&p, s, tile * TILE_ROWS, split);

    ROLLED for (int r = get_local_id(0); r < TILE_ROWS; r += ITEMS) {
        long query = tile * TILE_ROWS + r;
        const int head = kv_head * p.group + take(&query, p.group);
        rows[r] = (int2)((int)min(query, (long)s.rows), head);
        query_starts[r] = query < s.queries ? at(p.q, b, head, s.first_row + query, 0) : ABSENT;
        maxima[r] = -INFINITY;
    }
    synchronise();
    // Every row sees the keys in this range, and so needs no adjusting there.
    const bool plain = !p.softcap && !p.slopes.type && !p.mask.type;
    const int last_query = max(min(rows[TILE_ROWS - 1].x, s.queries - 1), 0);
    const int2 common = (int2)(visible(&p, s, last_query).x, plain ? visible(&p, s, rows[0].x).y : 0);

    Sums total;
    real sum[ITEM_ROWS];
    each_sum(i, c) total[i][c] = 0, sum[i] = 0;

    ROLLED for (int first_key = keys.x; first_key < keys.y; first_key += TILE_KEYS) {
        ROLLED for (int n = get_local_id(0); n < TILE_KEYS; n += ITEMS) {
            const int key = first_key + n;
            long page = key < keys.y ? b : -1, row = s.first_key + key;
            if (p.block_table.type && page >= 0)
                page = page_of(block_table, p.block_table, p.pages, b, key / p.page_size, fault), row = key % p.page_size;
            key_starts[n] = page < 0 ? ABSENT : at(p.k, page, kv_head, row, 0);
            value_starts[n] = page < 0 ? ABSENT : at(p.v, page, kv_head, row, 0);
        }
        synchronise();

        Scores scores;
        each_score(n, i) scores[n][i] = 0;
        ROLLED for (int d = 0; d < p.head_size; d += DEPTH) {
            // Queries stay in local memory if they fit.
            local real4 *const part = queries + d % QUERY_DEPTH / 4;
            if (first_key == keys.x || p.head_size > QUERY_DEPTH) stage_queries(part, q, p.q, query_starts, d, p.head_size);
            stage_keys(chunk, k, p.k, key_starts, d, p.head_size);
            synchronise();
            add_dots(scores, part, chunk);
            synchronise();
        }
        // A plain product could be fused with the subtraction of its own maximum, and leave a huge remainder.
        each_score(n, i) scores[n][i] = fma(scores[n][i], scalar(p.scale), (real)0);
        if (first_key < common.x || first_key + TILE_KEYS > common.y) {
            UNROLLED for (int n = 0; n < LANE_KEYS; n++) put(weights, KEY(n), scores[n]);
            adjust(&p, s, b, first_key, weights, rows, mask, slopes);
            each_score(n, i) scores[n][i] = WEIGHT(KEY(n), ROW(i));
        }

        real highest[ITEM_ROWS];
        each_score(n, i) highest[i] = n == 0 ? scores[n][i] : fmax(highest[i], scores[n][i]);
        put(weights, LANE, highest);
        synchronise();
        ROLLED for (int r = get_local_id(0); r < TILE_ROWS; r += ITEMS) {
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
            stage_values(chunk, v, p.v, value_starts + n, first_column, p.value_size);
            synchronise();
            UNROLLED for (int j = 0; j < VALUE_KEYS; j++) add_outer(added, weights + (n + j) * WEIGHT_PITCH, chunk + j * VALUE_PITCH);
            synchronise();
        }
        each_sum(i, c) total[i][c] = total[i][c] * factors[ROW(i)] + added[i][c];
    }

    put(weights, LANE, sum);
    synchronise();
    ROLLED for (int r = get_local_id(0); r < TILE_ROWS; r += ITEMS) {
        const int query = rows[r].x, head = rows[r].y, row = s.first_row + query;
        real maximum = maxima[r], whole = 0;
        ROLLED for (int lane = 0; lane < LANES; lane++) whole += WEIGHT(lane, r);
        // A row that sees nothing has weights of zero, which a hidden NaN in v would spoil.
        real factor = whole != 0 && query < s.queries;
        if (factor == 0) maximum = -INFINITY, whole = 0;
        if (p.deferred) {
            global real *const partial = partial_of(&p, scratch, b, head, row, split);
            if (query < s.rows && first_column == 0) partial[0] = maximum, partial[1] = whole;
        } else {
            factor *= add_sink(&p, sinks, head, &maximum, &whole);
            factor = normalise(factor, whole);
            if (query < s.rows && first_column == 0 && p.lse.type) store(lse, REAL, at(p.lse, b, head, row, 0), log_sum(maximum, whole));
        }
        factors[r] = factor;
    }
    synchronise();
    each_sum(i, c) {
        const int query = rows[ROW(i)].x, head = rows[ROW(i)].y, row = s.first_row + query, column = first_column + COLUMN(c);
        const int count = query < s.rows ? p.value_size - column : 0;
        const real4 x = factors[ROW(i)] == 0 ? (real4)0 : total[i][c] * factors[ROW(i)];
        if (!p.deferred) scatter(out, TYPE, p.out, at(p.out, b, head, row, column), count, x);
        else ROLLED for (int e = 0; e < min(count, 4); e++) partial_of(&p, scratch, b, head, row, split)[2 + column + e] = element(x, e);
    }
}
