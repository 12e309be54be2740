// What kind of B-tree an index entry describes, and what the ids in it stand for.
#include "table/index/btree.h"

#include "table/flags.h"
#include "table/fragments.h"
#include "table/rows/row_ids.h"
#include "util/text.h"

#include <inttypes.h>

enum {
    // Version 0 holds row ids, which are addresses only without stable row ids.
    BTREE_OF_ADDRESSES = 1
};

typedef struct {
    RowRanges *runs;
    Count rows;
    bool lacks_memory;
} IdList;

bool index_is_btree(const Pb__Index *index) {
    return index->details && text_ends_with(index->details->type_url, ".BTreeIndexDetails") &&
           index->n_fields == 1;
}

bool btree_is_plain(const Pb__Index *index) {
    return index_is_btree(index) && (uint32_t)index->index_version <= BTREE_OF_ADDRESSES &&
           !index->details->value.len && !index->n_covering_fields && !index->n_metadata &&
           !index->has_clustering_id && !index->base.n_unknown_fields;
}

bool btree_holds_row_ids(const Manifest *manifest, const Pb__Index *index) {
    return !index->index_version && manifest->message->reader_flags & FLAG_STABLE_ROW_IDS;
}

bool btree_holds_addresses(Manifest *manifest, const Pb__Index *index, bool *holds, Error *error) {
    bool stable_ids = manifest->message->reader_flags & FLAG_STABLE_ROW_IDS;
    const Pb__Index *reuse; // with one, the addresses may be from before a compaction
    if (!manifest_find_index(manifest, FRAGMENT_REUSE_INDEX_NAME, &reuse, error))
        return false;
    *holds = !reuse && index->has_fragment_bitmap &&
             (index->index_version == BTREE_OF_ADDRESSES || (!index->index_version && !stable_ids));
    return true;
}

static void add_run(void *context, uint64_t first, uint64_t count) {
    IdList *list = context;
    count_add(&list->rows, (Count){count});
    list->lacks_memory |= !VECTOR_APPEND(list->runs, ((RowRange){first, count}));
}

bool btree_list_row_ids(const Manifest *manifest, const Pb__Fragment *fragment, uint64_t rows,
                        RowRanges *runs, Error *error) {
    IdList list = {runs};
    runs->count = 0;
    return (row_ids_visit(fragment->row_ids, add_run, &list, error) &&
            (!list.lacks_memory || fail_no_memory(error)) &&
            ((!list.rows.unknown && list.rows.value == rows) ||
             fail_unsupported(error,
                              "fragment %" PRIu64 " does not list an id for each of its rows",
                              fragment->id))) ||
           fail_in_manifest(error, manifest);
}
