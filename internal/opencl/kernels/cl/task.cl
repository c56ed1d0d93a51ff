// What a work group of attention does: a tile of rows, which interleaves the query heads of one KV head,
// a slice of the columns of v, and a split of the keys.

#define ABSENT (-1L)

typedef struct {
    int b, kv_head, split, first_column;
    long first_row;
    Sequence s;
    int2 keys; // the first, and the one after the last
} Task;

// entry_of gives the batch entry of a tile, and leaves the tile's number within it. Packed entry b starts at the tile
// that holds its first row, plus b, which leaves room for every entry's last, partial tile.
INLINE int entry_of(const Attention *p, Input cumulative_q, long *tile, int tile_rows) {
    if (!p->cumulative_q.type) {
        long b = *tile;
        *tile = take(&b, p->entry_tiles);
        return b;
    }
    int low = 0, high = p->batch;
    long start = 0;
    while (low < high) {
        const int middle = (low + high + 1) / 2;
        const long first = clamp(load_integer(cumulative_q, p->cumulative_q, middle, 0), 0L, (long)p->queries) * p->group / tile_rows + middle;
        if (first <= *tile) low = middle, start = first;
        else high = middle - 1;
    }
    *tile -= start;
    return low;
}

// keys_of gives the keys that a split takes of those that the tile's rows see, in whole tiles.
INLINE int2 keys_of(const Attention *p, const Task t, int tile_rows, int tile_keys) {
    const long first_query = t.first_row / p->group, last_query = min((t.first_row + tile_rows - 1) / p->group, (long)t.s.queries - 1);
    if (first_query > last_query) return 0;
    const int first = visible(p, t.s, first_query).x, end = visible(p, t.s, last_query).y;
    const int share = ((end - first + tile_keys - 1) / tile_keys + p->splits - 1) / p->splits * tile_keys;
    return (int2)(first + t.split * share, min(first + (t.split + 1) * share, end));
}

INLINE Task task_of(const Attention *p, long group, int tile_rows, int tile_keys, int tile_columns,
                    Input q_lengths, Input kv_lengths, Input cumulative_q, Input cumulative_kv, global int *fault) {
    Task t;
    // The last tiles see the most keys under a causal mask, so they start first.
    long tile = p->groups - 1 - group;
    t.first_column = take(&tile, p->slices) * tile_columns, t.split = take(&tile, p->splits), t.kv_head = take(&tile, p->kv_heads);
    // A bad cumulative length may hide its own entry from the search, so each is also checked by its number.
    if (p->cumulative_q.type && tile <= p->batch) span_of(cumulative_q, p->cumulative_q, tile, p->batch, p->queries, fault, FAULT_CUMULATIVE_Q);
    t.b = entry_of(p, cumulative_q, &tile, tile_rows);
    t.first_row = tile * tile_rows;
    t.s = sequence_of(p, t.b, q_lengths, kv_lengths, cumulative_q, cumulative_kv, fault);
    t.keys = keys_of(p, t, tile_rows, tile_keys);
    return t;
}

// row_at gives the query and the head of one of the tile's rows.
INLINE int2 row_at(const Attention *p, const Task t, int r) {
    long query = t.first_row + r;
    const int head = t.kv_head * p->group + take(&query, p->group);
    return (int2)((int)min(query, (long)t.s.rows), head);
}

INLINE long query_start(const Attention *p, const Task t, int2 row) {
    return row.x < t.s.queries ? at(p->q, t.b, row.y, t.s.first_row + row.x, 0) : ABSENT;
}

// starts_of gives the indices of a key's rows in k and in v.
INLINE long2 starts_of(const Attention *p, const Task t, int key, Input block_table, global int *fault) {
    long page = key < t.keys.y ? t.b : -1, row = t.s.first_key + key;
    if (p->block_table.type && page >= 0) page = page_of(block_table, p->block_table, p->pages, t.b, key / p->page_size, fault), row = key % p->page_size;
    return page < 0 ? (long2)ABSENT : (long2)(at(p->k, page, t.kv_head, row, 0), at(p->v, page, t.kv_head, row, 0));
}

// plain_keys gives the keys whose scores no option changes, in any row from the first to the last.
INLINE int2 plain_keys(const Attention *p, const Task t, int2 first, int2 last) {
    const bool plain = !p->softcap && !p->slopes.type && !p->mask.type;
    return (int2)(visible(p, t.s, max(min(last.x, t.s.queries - 1), 0)).x, plain ? visible(p, t.s, first.x).y : 0);
}

// A plain product could be fused with the subtraction of its own maximum, and leave a huge remainder.
INLINE real scaled(const Attention *p, real dot) { return fma(dot, scalar(p->scale), (real)0); }

// Options is what the options need to know of a row.
typedef struct {
    int position;
    int2 seen;
    real slope;
    long mask_row;
} Options;

INLINE Options options_of(const Attention *p, const Task t, int2 row, Input slopes) {
    const real slope = p->slopes.type ? load(slopes, p->slopes.type, at(p->slopes, row.y, 0, 0, 0)) : 0;
    const Options o = {t.s.position + row.x, visible(p, t.s, row.x), slope, at(p->mask, t.b, row.y, row.x, 0)};
    return o;
}

INLINE real adjusted(const Attention *p, const Options o, int key, real score, Input mask) {
    bool hidden = key < o.seen.x || key >= o.seen.y;
    if (p->softcap) score = scalar(p->softcap) * tanh(score / scalar(p->softcap));
    if (p->slopes.type) score -= o.slope * abs(o.position - key);
    if (p->mask.type && !hidden) {
        const long index = o.mask_row + key * p->mask.s3;
        const real bias = p->mask.type == BOOL ? (mask[index] ? 0 : -INFINITY) : load(mask, p->mask.type, index);
        hidden = bias == -INFINITY;
        score += bias;
    }
    return hidden ? -INFINITY : score;
}

// conclude writes a row's statistics, and returns the factor for its weighted values.
INLINE real conclude(const Attention *p, const Task t, int2 row, real maximum, real sum, Input sinks, Output lse, global real *scratch) {
    const bool writes = row.x < t.s.rows && t.first_column == 0;
    // A row that sees nothing has weights of zero, which a hidden NaN in v would spoil.
    real factor = sum != 0 && row.x < t.s.queries;
    if (factor == 0) maximum = -INFINITY, sum = 0;
    if (p->deferred) {
        global real *const partial = partial_of(p, scratch, t.b, row.y, t.s.first_row + row.x, t.split);
        if (writes) partial[0] = maximum, partial[1] = sum;
        return factor;
    }
    factor *= add_sink(p, sinks, row.y, &maximum, &sum);
    if (writes && p->lse.type) store(lse, REAL, at(p->lse, t.b, row.y, t.s.first_row + row.x, 0), log_sum(maximum, sum));
    return normalise(factor, sum);
}

// deliver writes four columns of a row's weighted values.
INLINE void deliver(const Attention *p, const Task t, int2 row, int column, real4 total, real factor, Output out, global real *scratch) {
    const int token = t.s.first_row + row.x, count = row.x < t.s.rows ? p->value_size - column : 0;
    const real4 x = factor == 0 ? (real4)0 : total * factor;
    if (!p->deferred) scatter(out, TYPE, p->out, at(p->out, t.b, row.y, token, column), count, x);
    else ROLLED for (int e = 0; e < min(count, 4); e++) partial_of(p, scratch, t.b, row.y, token, t.split)[2 + column + e] = element(x, e);
}
