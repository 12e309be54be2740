// Reads a column into a B-tree. NULLs go straight to the writer, since they come first, and values
// to the sorter.
#include "upkeep/index/index.h"

#include "table/commit/next_version.h"
#include "table/index/btree.h"
#include "table/index/btree_sort.h"
#include "table/paths.h"
#include "table/rows/fragment_rows.h"
#include "table/rows/fragments_ahead.h"
#include "table/write/fragment_writer.h"

#include <inttypes.h>

enum {
    PAGE_ROWS = 4096, // as in Lance
    BLOCK_ROWS = 512
};

typedef struct {
    Snapshot *table;
    const BtreePlan *plan;
    bool holds_row_ids;
    bool *wanted;
    Schema schema;
    BtreeWriter writer;
    BtreeSorter sorter;
    size_t fragments_read;
    FragmentsAhead ahead;

    // The ids of the physical rows of the fragment that is being read.
    RowRanges id_runs;
    size_t next_run;
} Builder;

static bool list_ids(Builder *builder, const Pb__Fragment *fragment, uint64_t rows, Error *error) {
    RowRanges *runs = &builder->id_runs;
    runs->count = builder->next_run = 0;
    if (builder->holds_row_ids)
        return btree_list_row_ids(&builder->table->manifest, fragment, rows, runs, error);
    return VECTOR_APPEND(runs, ((RowRange){row_address(fragment->id, 0), rows})) ||
           fail_no_memory(error);
}

static void take_ids(Builder *builder, size_t count, uint64_t *ids) {
    for (size_t i = 0; i < count; i++) {
        RowRange *run = &builder->id_runs.items[builder->next_run];
        ids[i] = run->first++;
        builder->next_run += --run->count == 0;
    }
}

// A member of a NULL struct is NULL, whatever its own slot holds.
static bool is_null(const Column *const *columns, size_t depth, size_t row) {
    while (depth-- > 0)
        if (column_is_null(columns[depth], row))
            return true;
    return false;
}

static bool add_batch(Builder *builder, const SourceBatch *rows, Error *error) {
    const FieldPath *path = &builder->plan->path;
    const Column *columns[PATH_CAPACITY], *leaf = NULL;
    bool has_gaps = rows->hidden != NULL;
    for (size_t i = 0; i < path->depth; i++) {
        leaf = columns[i] = &(leaf ? leaf->children : rows->batch->columns)[path->positions[i]];
        has_gaps |= leaf->null_count > 0;
    }
    for (size_t start = 0; start < rows->batch->row_count; start += BLOCK_ROWS) {
        size_t count = size_min(rows->batch->row_count - start, BLOCK_ROWS), from = 0;
        uint64_t ids[BLOCK_ROWS];
        take_ids(builder, count, ids);
        for (size_t i = 0; has_gaps && i < count; i++) {
            bool hidden = rows->hidden && bitmap_get(rows->hidden, start + i);
            if (!hidden && !is_null(columns, path->depth, start + i))
                continue;
            if (!btree_sorter_add(&builder->sorter, leaf, start + from, i - from, ids + from,
                                  error) ||
                (!hidden && !btree_writer_add_null(&builder->writer, ids[i], error)))
                return false;
            from = i + 1;
        }
        if (!btree_sorter_add(&builder->sorter, leaf, start + from, count - from, ids + from,
                              error))
            return false;
    }
    return true;
}

static bool add_fragment(void *context, const Pb__Fragment *fragment, Error *error) {
    Builder *builder = context;
    Snapshot *table = builder->table;
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = fragments_ahead_reach(&builder->ahead, &table->manifest, fragment->id,
                                    &builder->schema, builder->wanted, error) &&
              fragment_rows_open(&table->manifest, fragment, &builder->schema, builder->wanted,
                                 &source, error) &&
              list_ids(builder, fragment, fragment_rows_count(source), error);
    while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch) {
        store_progress(table->store, "index '%s': read %zu of %" PRIu64 " fragments",
                       builder->plan->name, builder->fragments_read,
                       table->manifest.fragment_count);
        ok = add_batch(builder, &rows, error);
    }
    row_source_close(source);
    builder->fragments_read++;
    return ok;
}

static bool write_files(Builder *builder, Pb__Index *entry, NewFiles *files, Arena *arena,
                        Error *error) {
    const char *const names[] = {BTREE_PAGES_NAME, BTREE_LOOKUP_NAME};
    const Rope contents[] = {builder->writer.pages, builder->writer.lookup};
    const char *keys[COUNT_OF(names)];
    FilePlace place = index_file_place(entry, "", arena);
    const char *directory = place.name ? file_place_key(bytes_of_text(""), place, arena) : NULL;
    Pb__IndexFile *listed = ARENA_ARRAY(arena, Pb__IndexFile, COUNT_OF(names));
    entry->files = ARENA_ARRAY(arena, Pb__IndexFile *, COUNT_OF(names));
    if (!directory || !listed || !entry->files)
        return fail_no_memory(error);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        pb__index_file__init(&listed[i]);
        listed[i].path = (char *)names[i];
        listed[i].has_size_bytes = true;
        listed[i].size_bytes = contents[i].size;
        entry->files[entry->n_files++] = &listed[i];
        if (!(keys[i] = arena_printf(arena, "%s%s", directory, names[i])))
            return fail_no_memory(error);
    }
    return new_files_note(files, directory, error) &&
           new_files_write(files, builder->table->store, keys, contents, COUNT_OF(names), error);
}

Pb__Index *btree_build(Snapshot *table, const BtreePlan *plan, uint64_t max_bytes, NewFiles *files,
                       Arena *arena, uint64_t *rows, Error *error) {
    const Field *field = plan->path.fields[plan->path.depth - 1];
    Pb__Index *entry =
        index_entry_create(plan->name, BTREE_TYPE_URL, NULL, snapshot_version(table), arena, error);
    if (!entry)
        return NULL;
    // Its version stays 0, the only one that every release of Lance both uses and keeps right.
    entry->fields = (int32_t *)&field->id;
    entry->n_fields = 1;
    Builder builder = {table, plan, btree_holds_row_ids(&table->manifest, entry),
                       ARENA_ARRAY(arena, bool, table->schema.field_count)};
    if (builder.wanted)
        builder.wanted[plan->path.positions[0]] = true;
    builder.sorter = (BtreeSorter){&builder.writer, max_bytes / 2};
    if (!btree_row_schema(&table->schema, field, arena, &builder.schema, error))
        return NULL;
    BtreeShape shape = {schema_find_by_id(&builder.schema, field->id)->logical_type,
                        .page_rows = PAGE_ROWS, .max_bytes = max_bytes / 2,
                        .interrupt = table->store->interrupt};
    FragmentTotals totals;
    bool ok = (builder.wanted || fail_no_memory(error)) &&
              manifest_data_version(&table->manifest, &shape.version, error) &&
              fragments_total_rows(&table->manifest, &totals, error) &&
              btree_writer_open(&builder.writer, shape, error);
    if (ok)
        btree_sorter_expect(&builder.sorter, totals.live_rows.value);
    ok = ok && fragments_visit(&table->manifest, add_fragment, &builder, error) &&
         btree_sorter_finish(&builder.sorter, error) &&
         write_files(&builder, entry, files, arena, error);
    *rows += builder.writer.entry_count;
    fragments_ahead_free(&builder.ahead);
    btree_sorter_free(&builder.sorter);
    btree_writer_free(&builder.writer);
    VECTOR_FREE(&builder.id_runs);
    return ok ? entry : NULL;
}
