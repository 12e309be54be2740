// Keeps a count of searches for each set of columns, and weighs it against one pass.
#include "memwal/session/join/joins.h"

#include "util/random.h"

enum {
    MOST_JOINS = 64,
    FEWEST_LOOK_UPS = 32,
    // So many rows can be held for the cost of a look-up.
    ROWS_FOR_LOOK_UP = 2048, // which comes before a KeyFinder with a B-tree would make its map
    ROWS_FOR_REMOTE_LOOK_UP = 16384
};

struct Join {
    Reading *reading;
    uint64_t mark;
    ViewKind kind;
    JoinSearch search;
    size_t look_ups, look_ups_to_hold;
    bool has_scanned;
    SiftedScans sifted;   // as they were before the last scan
    double scanned_share; // the cost of its scans, in passes over all rows
    bool is_too_large[2]; // by `scans`
    HeldRows *rows;
    bool wanted[];
};

bool joins_seed(Joins *joins, uint64_t *seed, Error *error) {
    bool ok = joins->seed || random_fill(&joins->seed, sizeof joins->seed, error);
    *seed = joins->seed;
    return ok;
}

static void forget(Joins *joins, size_t place) {
    Join *join = joins->all.items[place];
    held_rows_hold(&join->rows, NULL);
    reading_hold(&join->reading, NULL);
    free(join);
    joins->all.items[place] = joins->all.items[--joins->all.count];
}

void joins_forget_from(Joins *joins, uint64_t mark) {
    for (size_t i = joins->all.count; i-- > 0;)
        if (joins->all.items[i]->mark >= mark)
            forget(joins, i);
    if (!joins->all.count)
        VECTOR_FREE(&joins->all);
}

static const Schema *schema_of(const Reading *reading) {
    return &reading->view.base->snapshot->schema;
}

static bool is_same(const Join *join, const Reading *reading, MergeShape shape,
                    const JoinSearch *search) {
    bool same = join->reading == reading && join->kind == shape.kind &&
                join->search.term_count == search->term_count &&
                memcmp(join->wanted, shape.wanted, schema_of(reading)->field_count) == 0;
    for (size_t i = 0; same && i < search->term_count; i++)
        same = join->search.terms[i].column == search->terms[i].column &&
               join->search.terms[i].matching == search->terms[i].matching;
    return same;
}

// NULL without memory.
static Join *find_join(Joins *joins, Reading *reading, uint64_t mark, MergeShape shape,
                       const JoinSearch *search) {
    for (size_t i = joins->all.count; i-- > 0;) {
        Join *join = joins->all.items[i];
        if (join->mark != mark)
            forget(joins, i);
        else if (is_same(join, reading, shape, search))
            return join;
    }
    if (joins->all.count == MOST_JOINS)
        forget(joins, 0);
    size_t size = schema_of(reading)->field_count;
    Join *join = VECTOR_RESERVE(&joins->all, 1) ? malloc(sizeof *join + size) : NULL;
    if (!join)
        return NULL;
    *join = (Join){NULL, mark, shape.kind, *search};
    memcpy(join->wanted, shape.wanted, size);
    reading_hold(&join->reading, reading);
    return joins->all.items[joins->all.count++] = join;
}

static size_t room_left(const Joins *joins) {
    size_t room = LIMIT_JOIN_BYTES;
    for (size_t i = 0; i < joins->all.count; i++)
        if (joins->all.items[i]->rows)
            room -= size_min(room, held_rows_memory(joins->all.items[i]->rows));
    return room;
}

static size_t least_row_bytes(const Join *join) {
    const Schema *schema = schema_of(join->reading);
    size_t bytes = HELD_ROW_OVERHEAD;
    for (size_t i = 0; i < schema->field_count; i++) {
        const Field *field = &schema->fields[i];
        if (join->wanted[i] && field->type.kind == TYPE_FIXED_LIST)
            bytes += (size_t)field->type.dimension * field->children->type.width;
        else if (join->wanted[i])
            bytes += type_has_offsets(&field->type) ? sizeof(uint64_t) : field->type.width;
    }
    return bytes;
}

static uint64_t rows_for_look_up(const ViewCache *cache) {
    return cache->base.snapshot->store->traits.cheap_requests ? ROWS_FOR_LOOK_UP
                                                              : ROWS_FOR_REMOTE_LOOK_UP;
}

// One that a B-tree has narrowed still reads the pending rows, and the fragments that it lacks.
static double share_of_last_scan(const Join *join, ViewCache *cache) {
    SiftedScans now = cache->base.sifted;
    if (now.scans == join->sifted.scans)
        return 1;
    double rows = (double)view_cache_estimate_rows(cache), base_rows = (double)cache->base_rows;
    return ((double)rows_for_look_up(cache) + rows - base_rows) / (rows + 1) +
           (double)(now.whole_fragments - join->sifted.whole_fragments) /
               (double)(cache->base.snapshot->manifest.fragment_count + 1);
}

static bool is_worth_holding(const Joins *joins, Join *join, bool scans) {
    ViewCache *cache = join->reading->view.cache;
    if (scans) {
        join->scanned_share += join->has_scanned ? share_of_last_scan(join, cache) : 0;
        join->has_scanned = true;
        join->sifted = cache->base.sifted;
        return join->scanned_share >= 1 && view_cache_estimate_rows(cache) <= LIMIT_MAPPED_KEYS;
    }
    if (++join->look_ups == FEWEST_LOOK_UPS) {
        uint64_t rows = view_cache_estimate_rows(cache);
        join->look_ups_to_hold = rows / rows_for_look_up(cache);
        join->is_too_large[false] = rows > room_left(joins) / least_row_bytes(join);
    }
    return join->look_ups >= size_max(FEWEST_LOOK_UPS, join->look_ups_to_hold);
}

// Look-ups are not worth a file, and need not meet the damage that a pass may.
static bool hold(const Joins *joins, Join *join, bool scans, Error *error) {
    Reading *reading = join->reading;
    Holding holding = {merge_create(&reading->view, (MergeShape){join->kind, join->wanted}, error),
                       schema_of(reading),
                       join->wanted,
                       join->search.terms,
                       join->search.term_count,
                       joins->seed,
                       view_cache_estimate_rows(reading->view.cache),
                       room_left(joins),
                       scans};
    bool ok = holding.merge && held_rows_create(&holding, &join->rows, error);
    merge_free(holding.merge);
    ok = ok || (!scans && !error_ends_query(error));
    join->is_too_large[scans] = ok && !join->rows;
    return ok;
}

bool joins_search(Joins *joins, Reading *reading, uint64_t mark, MergeShape shape,
                  const JoinSearch *search, HeldRows **rows, Error *error) {
    *rows = NULL;
    if (!search->term_count || reading->view.is_partial || shape.kind == VIEW_PHYSICAL)
        return true;
    Join *join = find_join(joins, reading, mark, shape, search);
    if (!join)
        return fail_no_memory(error);
    if (!join->rows && is_worth_holding(joins, join, search->scans) &&
        !join->is_too_large[search->scans] && !hold(joins, join, search->scans, error))
        return false;
    *rows = join->rows;
    return true;
}
