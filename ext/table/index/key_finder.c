// Chooses among B-trees, the key's columns and a map in memory.
#include "table/index/key_finder.h"

#include "format/roaring.h"
#include "table/bases.h"
#include "table/index/key_map.h"
#include "table/rows/table_rows.h"
#include "util/message.h"
#include "util/order.h"

enum {
    PASSES_BEFORE_MAP = 3,
    // A scan sifts so many rows in the time of one entry of a B-tree. Of the entries that are read
    // for a list, few are hits that must be sorted.
    ROWS_FOR_ENTRY = 64,
    ROWS_FOR_LISTED_ENTRY = 8,
    MOST_SIFTED_ENTRIES = 1 << 21,
    OPEN_TREE_BYTES = 24 * KIB,
    ENTRIES_AT_HAND = 4096, // a page of a tree, as it is stored and decoded
    ENTRY_BYTES = 24
};

typedef struct {
    Btree *tree;
    Roaring fragments; // that it covers, in a base table
    bool holds_row_ids;
} Segment;

// Neighbouring rows whose stable ids count up.
typedef struct {
    uint64_t first_id, count, first_address;
} IdRun;

struct KeyFinder {
    Manifest *manifest;
    const Schema *schema;
    KeyOwner owner;

    bool prepared;
    Bases bases;
    VECTOR(Segment) segments;
    size_t indexed_member; // of the key; an SSTable's tree has the whole key
    RowRanges unindexed;   // whole fragments
    VECTOR(IdRun) id_runs; // of the fragments under segments that hold row ids
    Count row_count;
    bool *key_columns;
    Arena memory;

    uint64_t rows_read;
    KeyMap map, loose_map;
    size_t unmapped; // how many of the last of `unindexed` have been cut off `map`
    VECTOR(Bytes) values;
    Arena value_memory;
    RowAddresses addresses;
};

KeyFinder *key_finder_create(Manifest *manifest, const Schema *schema, KeyOwner owner) {
    KeyFinder *finder = malloc(sizeof *finder);
    if (finder)
        *finder = (KeyFinder){manifest, schema, owner};
    return finder;
}

static void close_segments(KeyFinder *finder) {
    for (size_t i = 0; i < finder->segments.count; i++)
        btree_close(finder->segments.items[i].tree);
    VECTOR_FREE(&finder->segments);
}

void key_finder_free(KeyFinder *finder) {
    if (!finder)
        return;
    close_segments(finder);
    bases_free(&finder->bases);
    VECTOR_FREE(&finder->unindexed);
    VECTOR_FREE(&finder->id_runs);
    key_map_free(&finder->map);
    key_map_free(&finder->loose_map);
    VECTOR_FREE(&finder->values);
    VECTOR_FREE(&finder->addresses);
    arena_free(&finder->value_memory);
    arena_free(&finder->memory);
    free(finder);
}

size_t key_finder_index_memory(const KeyFinder *finder) {
    size_t entries = size_min(finder->row_count.value, ENTRIES_AT_HAND);
    return finder->segments.count * (OPEN_TREE_BYTES + entries * ENTRY_BYTES);
}

// Without a B-tree, the first fragments stay mapped, so that a look-up reads only the others.
static void shrink_map(KeyFinder *finder, size_t room) {
    const RowRanges *fragments = &finder->unindexed;
    uint64_t end = finder->segments.count ? 0 : key_map_end_within(&finder->map, room);
    size_t kept = count_below_u64(fragments->items, fragments->count, sizeof(RowRange), end + 1);
    kept -= kept > 0;
    if (!kept || !key_map_cut(&finder->map, fragments->items[kept].first))
        key_map_free(&finder->map);
    finder->unmapped = finder->map.buckets ? fragments->count - kept : 0;
}

void key_finder_trim(KeyFinder *finder, size_t *room) {
    // Otherwise a map that cannot be kept would be made again by the next look-up.
    if (finder->unmapped ||
        key_map_memory(&finder->map) + key_map_memory(&finder->loose_map) > *room)
        finder->rows_read = 0;
    if (key_map_memory(&finder->map) > *room)
        shrink_map(finder, *room);
    *room -= size_min(*room, key_map_memory(&finder->map));
    if (key_map_memory(&finder->loose_map) > *room)
        key_map_free(&finder->loose_map);
    *room -= key_map_memory(&finder->loose_map);
}

// Takes over the tree, which may be NULL.
static bool add_segment(KeyFinder *finder, Segment segment, Error *error) {
    if (!segment.tree || VECTOR_APPEND(&finder->segments, segment))
        return true;
    btree_close(segment.tree);
    return fail_no_memory(error);
}

bool key_finders_open_sstable_indexes(KeyFinder *const *finders, size_t count, Error *error) {
    if (count == 0)
        return true;
    const Schema *schema = finders[0]->schema;
    Arena memory = {0};
    const char **directories = ARENA_ARRAY(&memory, const char *, count);
    Btree **trees = ARENA_ARRAY(&memory, Btree *, count);
    bool ok = directories && trees;
    for (size_t i = 0; ok && i < count; i++) {
        directories[i] = file_place_key(manifest_key_root(finders[i]->manifest->key),
                                        (FilePlace){KEY_INDEX_DIRECTORY, ""}, &memory);
        ok = directories[i] != NULL;
    }
    TypeKind kind = schema->key_count > 1 ? TYPE_BINARY : schema->key[0]->type.kind;
    ok = ok ? btrees_open(finders[0]->manifest->file.store, directories, count, kind, trees, error)
            : fail_no_memory(error);
    for (size_t i = 0; trees && i < count; i++)
        ok = add_segment(finders[i], (Segment){trees[i]}, error) && ok;
    arena_free(&memory);
    return ok;
}

// Lance 13 writes none when it flushes during a replay.
static bool open_sstable_index(KeyFinder *finder, Error *error) {
    return finder->segments.count || key_finders_open_sstable_indexes(&finder, 1, error) ||
           error->kind == ERROR_ABSENT;
}

static bool open_segment(KeyFinder *finder, const Pb__Index *index, TypeKind kind, Error *error) {
    Segment segment = {.holds_row_ids = btree_holds_row_ids(finder->manifest, index)};
    StoredFile directory;
    bool holds_addresses;
    if (!btree_holds_addresses(finder->manifest, index, &holds_addresses, error))
        return false;
    if (!holds_addresses && !(segment.holds_row_ids && index->has_fragment_bitmap))
        return true;
    if (!roaring_open(message_bytes(index->fragment_bitmap), &segment.fragments, error))
        return fail_in_manifest(error, finder->manifest);
    if (!bases_locate(&finder->bases, finder->manifest,
                      index_file_place(index, "", &finder->memory), &finder->memory, &directory,
                      error))
        return false;
    return btrees_open(directory.store, &directory.key, 1, kind, &segment.tree, error)
               ? add_segment(finder, segment, error)
               : error->kind == ERROR_ABSENT;
}

// Of a composite key it takes the last member that has an index, as the likeliest to tell rows
// apart.
static bool open_table_indexes(KeyFinder *finder, Error *error) {
    const Pb__IndexSection *section;
    close_segments(finder);
    if (!manifest_indices(finder->manifest, &section, error))
        return false;
    for (size_t member = finder->schema->key_count; member-- > 0 && !finder->segments.count;) {
        const Field *field = finder->schema->key[member];
        finder->indexed_member = member;
        for (size_t i = 0; i < section->n_indices; i++)
            if (index_is_btree(section->indices[i]) &&
                section->indices[i]->fields[0] == field->id &&
                !open_segment(finder, section->indices[i], field->type.kind, error))
                return false;
    }
    return true;
}

static bool covers(const KeyFinder *finder, const Segment *segment, uint64_t fragment_id) {
    return finder->owner == KEYS_OF_SSTABLE ||
           roaring_contains(&segment->fragments, (uint32_t)fragment_id);
}

// Clears `*covered` where the manifest does not have the ids.
static bool note_row_ids(KeyFinder *finder, const Fragment *summary, bool *covered, Error *error) {
    RowRanges runs = {0};
    arena_reset(&finder->value_memory);
    const Pb__Fragment *fragment =
        fragment_decode(finder->manifest, summary, &finder->value_memory, error);
    *covered = fragment && btree_list_row_ids(finder->manifest, fragment,
                                              summary->physical_rows.value, &runs, error);
    bool ok = *covered || error->kind == ERROR_UNSUPPORTED;
    uint64_t address = row_address(summary->id, 0);
    for (size_t i = 0; ok && *covered && i < runs.count; address += runs.items[i++].count)
        ok = VECTOR_APPEND(&finder->id_runs,
                           ((IdRun){runs.items[i].first, runs.items[i].count, address})) ||
             fail_no_memory(error);
    VECTOR_FREE(&runs);
    return ok;
}

static bool survey_fragments(KeyFinder *finder, Error *error) {
    finder->unindexed.count = finder->id_runs.count = 0;
    finder->row_count = (Count){0};
    for (FragmentPosition position = {0};;) {
        Fragment fragment;
        bool found, covered = false;
        if (!fragments_next(finder->manifest, &position, &fragment, &found, error))
            return false;
        if (!found)
            break;
        count_add(&finder->row_count, fragment.physical_rows);
        size_t i = 0;
        while (!covered && i < finder->segments.count)
            covered = covers(finder, &finder->segments.items[i++], fragment.id);
        if (covered && finder->segments.items[i - 1].holds_row_ids &&
            !note_row_ids(finder, &fragment, &covered, error))
            return false;
        RowRange whole = {row_address(fragment.id, 0), WHOLE_FRAGMENT};
        if (!covered && !VECTOR_APPEND(&finder->unindexed, whole))
            return fail_no_memory(error);
    }
    VECTOR_SORT(&finder->unindexed, order_by_u64);
    return true;
}

static bool prepare(KeyFinder *finder, Error *error) {
    const Schema *schema = finder->schema;
    finder->key_columns = ARENA_ARRAY(&finder->memory, bool, schema->field_count);
    if (!finder->key_columns)
        return fail_no_memory(error);
    for (size_t member = 0; member < schema->key_count; member++)
        finder->key_columns[key_position(schema, member)] = true;
    finder->prepared = (finder->owner == KEYS_OF_SSTABLE ? open_sstable_index
                                                         : open_table_indexes)(finder, error) &&
                       survey_fragments(finder, error);
    return finder->prepared;
}

static bool open_key_columns(KeyFinder *finder, RowSource **source, Error *error) {
    return table_rows_open(finder->manifest, finder->schema, finder->key_columns, source, error);
}

static bool deserves_map(const KeyFinder *finder) {
    Count rows = finder->row_count;
    return !rows.unknown && rows.value <= LIMIT_MAPPED_KEYS &&
           finder->rows_read >= rows.value * PASSES_BEFORE_MAP;
}

static bool search_map(KeyFinder *finder, KeyMap *map, const KeyList *keys, Error *error) {
    RowSource *source = NULL;
    bool ok = map->buckets || (open_key_columns(finder, &source, error) &&
                               key_map_build(map, source, keys->is_loose, error));
    row_source_close(source);
    for (size_t i = 0; ok && i < key_list_count(keys); i++)
        ok = key_map_find(map, key_set_member(&keys->set, i), &finder->addresses, error);
    return ok;
}

static bool search_batch(KeyFinder *finder, KeyList *keys, const SourceBatch *rows, Error *error) {
    finder->rows_read += rows->batch->row_count;
    for (size_t row = 0, number;; row++) {
        if (!key_list_seek(keys, rows->batch, &row, &number, error))
            return false;
        if (number == KEY_ABSENT)
            return true;
        if (!VECTOR_APPEND(&finder->addresses, source_row_number(rows, row)))
            return fail_no_memory(error);
    }
}

// `ranges` is NULL for all rows.
static bool search_columns(KeyFinder *finder, KeyList *keys, const RowRanges *ranges,
                           Error *error) {
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = open_key_columns(finder, &source, error) &&
              (!ranges || row_source_choose(source, ranges->items, ranges->count, error));
    while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch)
        ok = search_batch(finder, keys, &rows, error);
    row_source_close(source);
    return ok;
}

static int compare_values(const void *a, const void *b) {
    return bytes_compare(*(const Bytes *)a, *(const Bytes *)b);
}

static bool has_tree_of_tuples(const KeyFinder *finder) {
    return finder->owner == KEYS_OF_SSTABLE && finder->schema->key_count > 1;
}

static bool fold_value(KeyFinder *finder, KeyList *keys, Bytes *value, Error *error) {
    buffer_truncate(&keys->scratch, 0);
    key_fold_text(*value, &keys->scratch);
    *value = buffer_bytes(&keys->scratch);
    value->data = (const uint8_t *)arena_copy(&finder->value_memory, *value);
    return buffer_check(&keys->scratch, error) && (value->data || fail_no_memory(error));
}

static bool sort_indexed_values(KeyFinder *finder, KeyList *keys, BtreeValues *values,
                                Error *error) {
    const Column *column = key_list_column(keys, finder->indexed_member);
    bool folds = keys->is_loose && column->field->type.kind == TYPE_STRING;
    finder->values.count = 0;
    arena_reset(&finder->value_memory);
    uint64_t *rooms = ARENA_ARRAY(&finder->value_memory, uint64_t, key_list_count(keys));
    for (size_t i = 0; i < key_list_count(keys); i++) {
        if (!rooms || !VECTOR_RESERVE(&finder->values, 1))
            return fail_no_memory(error);
        Bytes value = has_tree_of_tuples(finder) ? key_set_member(&keys->set, i)
                                                 : key_of_slot(column, i, &rooms[i]);
        if (folds && !fold_value(finder, keys, &value, error))
            return false;
        finder->values.items[finder->values.count++] = value;
    }
    VECTOR_SORT(&finder->values, compare_values);
    *values = (BtreeValues){finder->values.items, finder->values.count, folds};
    return true;
}

// Replaces the row ids from `start` on. One may have several addresses, since an updated row leaves
// its id behind in a deleted one.
static bool turn_into_addresses(KeyFinder *finder, size_t start, Error *error) {
    RowAddresses *found = &finder->addresses;
    size_t end = found->count;
    if (start == end)
        return true;
    qsort(found->items + start, end - start, sizeof *found->items, order_by_u64);
    for (size_t i = 0; i < finder->id_runs.count; i++) {
        IdRun run = finder->id_runs.items[i];
        size_t low = start + count_below_u64(found->items + start, end - start,
                                             sizeof *found->items, run.first_id);
        for (; low < end && found->items[low] - run.first_id < run.count; low++) {
            uint64_t address = run.first_address + (found->items[low] - run.first_id);
            if (!VECTOR_APPEND(found, address))
                return fail_no_memory(error);
        }
    }
    memmove(found->items + start, found->items + end, (found->count - end) * sizeof *found->items);
    found->count -= end - start;
    finder->rows_read += finder->id_runs.count;
    return true;
}

// Makes addresses of the ids from `start` on, and leaves those that the segment answers for.
static bool take_hits(KeyFinder *finder, const Segment *segment, size_t start, Error *error) {
    RowAddresses *addresses = &finder->addresses;
    if (segment->holds_row_ids && !turn_into_addresses(finder, start, error))
        return false;
    size_t kept = start;
    for (size_t hit = start; hit < addresses->count; hit++)
        if (covers(finder, segment, addresses->items[hit] >> 32))
            addresses->items[kept++] = addresses->items[hit];
    addresses->count = kept;
    return true;
}

static bool search_segments(KeyFinder *finder, KeyList *keys, Error *error) {
    BtreeValues values;
    if (!sort_indexed_values(finder, keys, &values, error))
        return false;
    for (size_t i = 0; i < finder->segments.count; i++) {
        const Segment *segment = &finder->segments.items[i];
        size_t start = finder->addresses.count;
        if (!btree_search(segment->tree, values, &finder->addresses, &finder->rows_read, error) ||
            !take_hits(finder, segment, start, error))
            return false;
    }
    return true;
}

static bool has_stale_tree(const KeyFinder *finder) {
    for (size_t i = 0; i < finder->segments.count; i++)
        if (btree_is_stale(finder->segments.items[i].tree))
            return true;
    return false;
}

bool row_addresses_join(RowAddresses *addresses, RowRanges *ranges, Error *error) {
    VECTOR_SORT(addresses, order_by_u64);
    for (size_t i = 0; i < addresses->count; i++) {
        RowRange one = {addresses->items[i], 1};
        RowRange *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;
        if (last && one.first - last->first <= last->count && (uint32_t)one.first != 0)
            last->count = one.first - last->first + 1;
        else if ((!last || one.first != last->first) && !VECTOR_APPEND(ranges, one))
            return fail_no_memory(error);
    }
    return true;
}

// Leaves only the addresses that do hold a listed key. `ranges` is scratch space.
static bool narrow_down(KeyFinder *finder, KeyList *keys, RowRanges *ranges, Error *error) {
    bool ok = row_addresses_join(&finder->addresses, ranges, error);
    finder->addresses.count = 0;
    ok = ok && (!ranges->count || search_columns(finder, keys, ranges, error));
    ranges->count = 0;
    return ok;
}

static bool search(KeyFinder *finder, KeyList *keys, bool with_deleted, RowRanges *scratch,
                   Error *error) {
    KeyMap *map = keys->is_loose ? &finder->loose_map : &finder->map;
    if (!keys->is_loose && finder->unmapped) {
        const RowRanges *all = &finder->unindexed;
        RowRanges rest = {all->items + all->count - finder->unmapped, finder->unmapped};
        if (!deserves_map(finder))
            return search_map(finder, map, keys, error) &&
                   search_columns(finder, keys, &rest, error);
        key_map_free(map);
        finder->unmapped = 0;
    }
    if (map->buckets || deserves_map(finder))
        return search_map(finder, map, keys, error) &&
               (!keys->is_loose || narrow_down(finder, keys, scratch, error));
    bool asks_trees =
        finder->segments.count && !with_deleted && !(keys->is_loose && has_tree_of_tuples(finder));
    if (asks_trees && !search_segments(finder, keys, error))
        return false;
    if (!asks_trees || has_stale_tree(finder)) {
        finder->addresses.count = 0;
        return search_columns(finder, keys, NULL, error);
    }
    return (!keys->is_loose || (finder->schema->key_count == 1 && !finder->id_runs.count) ||
            narrow_down(finder, keys, scratch, error)) &&
           (!finder->unindexed.count || search_columns(finder, keys, &finder->unindexed, error));
}

bool key_finder_has_index(KeyFinder *finder, bool *has_index, Error *error) {
    bool ok = finder->prepared || prepare(finder, error);
    *has_index = finder->segments.count > 0 || finder->map.buckets;
    return ok;
}

bool key_finder_find(KeyFinder *finder, KeyList *keys, bool with_deleted, RowRanges *ranges,
                     Error *error) {
    finder->addresses.count = ranges->count = 0;
    return (finder->prepared || prepare(finder, error)) &&
           search(finder, keys, with_deleted, ranges, error) &&
           row_addresses_join(&finder->addresses, ranges, error);
}

static bool is_worth_sifting(const KeyFinder *finder, ColumnConditions own, bool is_list) {
    uint64_t left =
        size_min(finder->row_count.value / (is_list ? ROWS_FOR_LISTED_ENTRY : ROWS_FOR_ENTRY),
                 MOST_SIFTED_ENTRIES);
    for (size_t i = 0; i < finder->segments.count; i++) {
        uint64_t count =
            btree_count_to_sift(finder->segments.items[i].tree, own, finder->schema->key[0]);
        left += (uint64_t)2 * ENTRIES_AT_HAND;
        if (count > left)
            return false;
        left -= count;
    }
    return finder->segments.count > 0;
}

// Where a fragment is read whole, another segment may have hits in it too.
static bool add_unindexed(const KeyFinder *finder, RowRanges *ranges, Error *error) {
    const RowRanges *whole = &finder->unindexed;
    size_t kept = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        uint64_t start = row_address(ranges->items[i].first >> 32, 0);
        if (!VECTOR_SEARCH(whole, &start, order_by_u64))
            ranges->items[kept++] = ranges->items[i];
    }
    ranges->count = kept;
    for (size_t i = 0; i < whole->count; i++)
        if (!VECTOR_APPEND(ranges, whole->items[i]))
            return fail_no_memory(error);
    if (whole->count)
        VECTOR_SORT(ranges, order_by_u64);
    return true;
}

bool key_finder_sift(KeyFinder *finder, ColumnConditions own, bool is_list, RowRanges *ranges,
                     bool *found, Error *error) {
    *found = false;
    if (!finder->prepared && !prepare(finder, error))
        return false;
    if (!is_worth_sifting(finder, own, is_list))
        return true;
    bool ok = true;
    finder->addresses.count = ranges->count = 0;
    for (size_t i = 0; ok && i < finder->segments.count; i++) {
        const Segment *segment = &finder->segments.items[i];
        size_t start = finder->addresses.count;
        ok = btree_sift(segment->tree, own, finder->schema->key[0], &finder->addresses, error) &&
             take_hits(finder, segment, start, error);
    }
    *found = ok && !has_stale_tree(finder);
    ok = ok && row_addresses_join(&finder->addresses, ranges, error) &&
         add_unindexed(finder, ranges, error);
    VECTOR_FREE(&finder->addresses);
    return ok;
}
