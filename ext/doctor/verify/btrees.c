// Rows and entries come in different orders, so each side is summed up as hashes of a value with
// its address. That takes one pass over each, and a bit of memory for each row.
#include "doctor/verify/steps.h"

#include "columnar/key.h"
#include "columnar/key_set.h"
#include "format/roaring.h"
#include "table/index/btree.h"
#include "table/paths.h"
#include "table/rows/fragment_rows.h"
#include "util/message.h"
#include "util/order.h"

typedef struct {
    uint64_t id;
    Buffer live; // a bit for each row
} CoveredFragment;

typedef struct {
    uint64_t count, hashes;
} Tally;

typedef struct {
    const Schema *schema;
    VECTOR(CoveredFragment) fragments; // ascending, once all are read
    Tally rows, entries;
    bool checks_order, is_out_of_order;
    Buffer previous; // entry
    Arena memory;
} Comparison;

static void tally_add(Tally *tally, Bytes value, uint64_t address) {
    uint64_t pair[] = {key_hash(0, value), address};
    tally->count++;
    tally->hashes += key_hash(0, (Bytes){(const uint8_t *)pair, sizeof pair});
}

static bool add_rows(Comparison *comparison, const SourceBatch *rows, size_t column, Buffer *live,
                     Error *error) {
    const Column *values = &rows->batch->columns[column];
    size_t count = rows->batch->row_count;
    size_t size = bitmap_size((uint32_t)rows->first_row + count);
    if (size > live->size && !buffer_extend_zeroed(live, size - live->size))
        return fail_no_memory(error);
    for (size_t row = 0; row < count; row++) {
        uint64_t address = rows->first_row + row, room;
        if (rows->hidden && bitmap_get(rows->hidden, row))
            continue;
        bitmap_set(live->data, (uint32_t)address);
        if (!column_is_null(values, row))
            tally_add(&comparison->rows, key_of_slot(values, row, &room), address);
    }
    return true;
}

static bool add_fragment(Comparison *comparison, Snapshot *snapshot, const Fragment *summary,
                         size_t column, Error *error) {
    arena_reset(&comparison->memory);
    bool *wanted = ARENA_ARRAY(&comparison->memory, bool, snapshot->schema.field_count);
    CoveredFragment *covered = VECTOR_PUSH(&comparison->fragments);
    if (!wanted || !covered)
        return fail_no_memory(error);
    wanted[column] = true;
    covered->id = summary->id;
    const Pb__Fragment *fragment =
        fragment_decode(&snapshot->manifest, summary, &comparison->memory, error);
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = fragment && fragment_rows_open(&snapshot->manifest, fragment, comparison->schema,
                                             wanted, &source, error);
    while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch)
        ok = add_rows(comparison, &rows, column, &covered->live, error);
    row_source_close(source);
    return ok;
}

static bool add_covered_rows(Comparison *comparison, Snapshot *snapshot, const Pb__Index *index,
                             size_t column, Error *error) {
    Roaring covered;
    FragmentPosition position = {0};
    Fragment fragment;
    bool found = true, ok = roaring_open(message_bytes(index->fragment_bitmap), &covered, error);
    while (ok && (ok = fragments_next(&snapshot->manifest, &position, &fragment, &found, error)) &&
           found)
        ok = !roaring_contains(&covered, (uint32_t)fragment.id) ||
             add_fragment(comparison, snapshot, &fragment, column, error);
    VECTOR_SORT(&comparison->fragments, order_by_u64);
    return ok;
}

// An index keeps the entries of rows that were deleted or moved since it was built.
static bool is_live(const Comparison *comparison, uint64_t address) {
    uint64_t id = address >> 32;
    const CoveredFragment *fragment =
        comparison->fragments.count
            ? bsearch(&id, comparison->fragments.items, comparison->fragments.count,
                      sizeof *fragment, order_by_u64)
            : NULL;
    return fragment && (uint32_t)address / 8 < fragment->live.size &&
           bitmap_get(fragment->live.data, (uint32_t)address);
}

static void add_entry(void *context, Bytes value, uint64_t address) {
    Comparison *comparison = context;
    if (comparison->checks_order) {
        comparison->is_out_of_order |=
            bytes_compare(buffer_bytes(&comparison->previous), value) > 0;
        buffer_truncate(&comparison->previous, 0);
        buffer_append(&comparison->previous, value.data, value.size);
    }
    if (is_live(comparison, address))
        tally_add(&comparison->entries, value, address);
}

// The place of the field among the columns, if a look-up could follow the tree to its rows.
static bool find_column(Snapshot *snapshot, const Pb__Index *index, size_t *column, bool *found,
                        Error *error) {
    const Schema *schema = &snapshot->schema;
    for (*column = 0; *column < schema->field_count; ++*column)
        if (schema->fields[*column].id == index->fields[0])
            return btree_holds_addresses(&snapshot->manifest, index, found, error);
    *found = false;
    return true;
}

// Sets `*flaw`, or leaves it. Rows that cannot be read have been reported with their fragment.
static bool compare(Comparison *comparison, Snapshot *snapshot, const Pb__Index *index, Btree *tree,
                    const char **flaw, Error *error) {
    size_t column;
    bool has_rows = false;
    if (!find_column(snapshot, index, &column, &has_rows, error) ||
        (has_rows && !add_covered_rows(comparison, snapshot, index, column, error))) {
        if (error_ends_query(error))
            return false;
        has_rows = false;
    }
    if (!btree_walk(tree, add_entry, comparison, error) ||
        !buffer_check(&comparison->previous, error))
        return false;
    if (btree_is_stale(tree))
        *flaw = "its pages are not those that its directory describes";
    else if (comparison->is_out_of_order)
        *flaw = "its entries are out of order";
    else if (has_rows && (comparison->rows.count != comparison->entries.count ||
                          comparison->rows.hashes != comparison->entries.hashes))
        *flaw = "its entries are not the values of the rows that it covers";
    return true;
}

static bool find_flaw(Snapshot *snapshot, const Pb__Index *index, const Field *field, Btree *tree,
                      const char **flaw, Error *error) {
    Arena memory = {0};
    Schema schema;
    Comparison comparison = {&schema, .checks_order = key_takes_type(&field->type)};
    bool ok = btree_row_schema(&snapshot->schema, field, &memory, &schema, error) &&
              compare(&comparison, snapshot, index, tree, flaw, error);
    arena_free(&memory);
    for (size_t i = 0; i < comparison.fragments.count; i++)
        buffer_free(&comparison.fragments.items[i].live);
    VECTOR_FREE(&comparison.fragments);
    buffer_free(&comparison.previous);
    arena_free(&comparison.memory);
    return ok;
}

// What key_of_slot can tell apart.
static bool is_comparable(const Type *type) {
    return key_takes_type(type) ||
           (type->width && type->width <= sizeof(uint64_t) && type->kind != TYPE_FIXED_BINARY);
}

bool verify_btree(VerifyContext *context, const Pb__Index *index, Error *error) {
    Snapshot *snapshot = context->base.snapshot;
    const Field *field =
        index_is_btree(index) ? schema_find_by_id(&snapshot->schema, index->fields[0]) : NULL;
    if (!field || !is_comparable(&field->type))
        return true;
    Arena memory = {0};
    StoredFile directory = {0};
    Btree *tree = NULL;
    const char *flaw = NULL;
    TypeKind kind = field->storage == STORAGE_JSON ? TYPE_BINARY : field->type.kind;
    // lance_check reports an index that is missing or out of reach.
    bool ok = bases_locate(&context->bases, &snapshot->manifest,
                           index_file_place(index, "", &memory), &memory, &directory, error);
    if (!ok)
        ok = !error_ends_query(error);
    else if (!btrees_open(directory.store, &directory.key, 1, kind, &tree, error) ||
             (tree && !find_flaw(snapshot, index, field, tree, &flaw, error)))
        ok = error->kind == ERROR_ABSENT ||
             verify_report_error(context, CODE_FILE_UNREADABLE, directory.key, error);
    else if (flaw)
        ok = verify_report(error, context, CODE_INDEX_STALE, directory.key,
                           "the B-tree \"%s\" can miss rows: %s", index->name, flaw);
    btree_close(tree);
    arena_free(&memory);
    return ok;
}
