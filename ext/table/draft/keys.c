// Finds keys among a draft's new rows. They are mapped only when a look-up needs it, so a load
// whose keys ascend takes no memory for them.
#include "table/draft/state.h"

#include "table/rows/key_scan.h"

bool draft_note_key(Draft *draft, Error *error) {
    Bytes key;
    if (!draft->base->schema.key_count)
        return true;
    if (!key_of_row(&draft->tail, draft->tail.row_count, &draft->scratch, &key, error))
        return false;
    if (bytes_compare(key, buffer_bytes(&draft->highest_key)) <= 0)
        return true;
    Buffer *highest = &draft->highest_key;
    if (key.size > highest->size && !buffer_extend_zeroed(highest, key.size - highest->size)) {
        highest->failed = false;
        return fail_no_memory(error);
    }
    memcpy(highest->data, key.data, key.size);
    buffer_truncate(highest, key.size);
    return true;
}

static bool are_all_higher(const Draft *draft, const Schema *schema, const KeyList *keys) {
    bool higher = schema->key == draft->base->schema.key;
    for (size_t i = 0; higher && i < key_list_count(keys); i++)
        higher =
            bytes_compare(key_set_member(&keys->set, i), buffer_bytes(&draft->highest_key)) > 0;
    return higher;
}

static DraftIndex *index_for(Draft *draft, const Schema *schema) {
    for (size_t i = 0; i < draft->indexes.count; i++) {
        DraftIndex *index = &draft->indexes.items[i];
        if (index->first_member == schema->key[0] && index->member_count == schema->key_count)
            return index;
    }
    DraftIndex *index = VECTOR_PUSH(&draft->indexes);
    if (index)
        *index = (DraftIndex){schema->key[0], schema->key_count};
    return index;
}

static bool map_files(Draft *draft, const Schema *schema, DraftIndex *index, Error *error) {
    bool *wanted = key_columns_wanted(schema);
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = (wanted || fail_no_memory(error)) &&
              draft_rows_open(draft, schema, wanted, &source, error) &&
              draft_rows_start_at(source, index->mapped_rows, error);
    while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch)
        if ((ok = key_map_extend(&index->map, &rows, 0, &draft->scratch, error)))
            index->mapped_rows += rows.batch->row_count;
    row_source_close(source);
    free(wanted);
    return ok;
}

static bool catch_up(Draft *draft, const Schema *schema, DraftIndex *index, Error *error) {
    uint64_t start = draft_tail_start(draft);
    if (index->mapped_rows < start)
        return map_files(draft, schema, index, error);
    Batch tail = {schema, draft->tail.columns, draft->tail.row_count};
    SourceBatch rows = {&tail, .first_row = row_address(DRAFT_FRAGMENT, start)};
    if (!key_map_extend(&index->map, &rows, index->mapped_rows - start, &draft->scratch, error))
        return false;
    index->mapped_rows = draft->row_count;
    return true;
}

bool draft_find_keys(Draft *draft, const Schema *schema, const KeyList *keys,
                     RowAddresses *addresses, Error *error) {
    if (!draft->row_count || are_all_higher(draft, schema, keys))
        return true;
    DraftIndex *index = index_for(draft, schema);
    size_t kept = addresses->count;
    bool ok = index ? catch_up(draft, schema, index, error) : fail_no_memory(error);
    for (size_t i = 0; ok && i < key_list_count(keys); i++)
        ok = key_map_find(&index->map, key_set_member(&keys->set, i), addresses, error);
    for (size_t i = kept; i < addresses->count; i++)
        if ((uint32_t)addresses->items[i] < draft->row_count)
            addresses->items[kept++] = addresses->items[i];
    addresses->count = kept;
    return ok;
}
