// Reads the rows of lancedb's catalog, and takes table ids apart.
#include "table/describe/catalog.h"

#include "store/uri.h"
#include "table/paths.h"
#include "table/rows/fragment_rows.h"
#include "table/snapshot.h"
#include "util/text.h"

enum {
    PREFIX_DIGITS = 8 // a directory that the catalog made is named with these, `_` and the id
};

typedef struct {
    Catalog *catalog;
    Snapshot *snapshot;
    bool *wanted;
    size_t id, location; // the positions of those columns
} CatalogReading;

static bool want_column(CatalogReading *reading, const char *name, size_t *position, Error *error) {
    const Schema *schema = &reading->snapshot->schema;
    for (*position = 0; *position < schema->field_count; ++*position) {
        const Field *field = &schema->fields[*position];
        if (strcmp(field->name, name) == 0 && field->type.kind == TYPE_STRING)
            return reading->wanted[*position] = true;
    }
    return fail(error, "the catalog has no column '%s'", name);
}

static bool add_row(CatalogReading *reading, const Batch *batch, size_t row, Error *error) {
    Catalog *catalog = reading->catalog;
    const Column *ids = &batch->columns[reading->id],
                 *locations = &batch->columns[reading->location];
    if (column_is_null(ids, row) || column_is_null(locations, row))
        return true;
    char *id = arena_copy(&catalog->memory, column_bytes(ids, row));
    const char *location = arena_copy(&catalog->memory, column_bytes(locations, row));
    if (!id || !location)
        return fail_no_memory(error);
    if (catalog->ids.count >= LIMIT_LISTING_ENTRIES)
        return fail_over_limit(error, "over the listing limit of %zu entries",
                               LIMIT_LISTING_ENTRIES);
    return name_map_find(&catalog->ids, bytes_of_text(location)) ||
           name_map_add(&catalog->ids, location, id, error);
}

static bool add_fragment(void *context, const Pb__Fragment *fragment, Error *error) {
    CatalogReading *reading = context;
    RowSource *source = NULL;
    SourceBatch rows;
    bool ok = fragment_rows_open(&reading->snapshot->manifest, fragment, &reading->snapshot->schema,
                                 reading->wanted, &source, error);
    while (ok && (ok = row_source_next(source, &rows, error)) && rows.batch)
        for (size_t row = 0; ok && row < rows.batch->row_count; row++)
            ok = (rows.hidden && bitmap_get(rows.hidden, row)) ||
                 add_row(reading, rows.batch, row, error);
    row_source_close(source);
    return ok;
}

static bool read_rows(CatalogReading *reading, Error *error) {
    reading->wanted =
        ARENA_ARRAY(&reading->catalog->memory, bool, reading->snapshot->schema.field_count + 1);
    if (!reading->wanted)
        return fail_no_memory(error);
    return want_column(reading, "object_id", &reading->id, error) &&
           want_column(reading, "location", &reading->location, error) &&
           fragments_visit(&reading->snapshot->manifest, add_fragment, reading, error);
}

bool catalog_load(Catalog *catalog, const char *uri, Interrupt interrupt, Error *error) {
    if (same_text(catalog->uri, uri))
        return true;
    catalog_free(catalog);
    const char *copy = arena_copy(&catalog->memory, bytes_of_text(uri));
    const char *table = uri_join(uri, CATALOG_NAME, &catalog->memory);
    if (!copy || !table)
        return fail_no_memory(error);
    Store *store = NULL;
    CatalogReading reading = {catalog};
    catalog->is_read = store_open(table, interrupt, &store, error) &&
                       snapshot_open(store, NULL, TABLE_READ, &reading.snapshot, error) &&
                       read_rows(&reading, error);
    snapshot_release(reading.snapshot);
    store_close(store);
    if (!catalog->is_read && error_ends_query(error))
        return false;
    catalog->uri = copy;
    return true;
}

void catalog_free(Catalog *catalog) {
    name_map_free(&catalog->ids);
    arena_free(&catalog->memory);
    *catalog = (Catalog){0};
}

CatalogName catalog_name(const Catalog *catalog, const char *directory) {
    Bytes whole = bytes_of_text(directory);
    const char *id = catalog->is_read ? name_map_find(&catalog->ids, whole) : NULL;
    if (!id && text_ends_with(directory, TABLE_SUFFIX))
        return (CatalogName){.name = {whole.data, whole.size - strlen(TABLE_SUFFIX)}};
    if (!catalog->is_read && strspn(directory, "0123456789abcdef") == PREFIX_DIGITS &&
        directory[PREFIX_DIGITS] == '_')
        id = directory + PREFIX_DIGITS + 1;
    if (!id)
        return (CatalogName){0};
    const char *last = strrchr(id, '$');
    return (CatalogName){{(const uint8_t *)id, last ? (size_t)(last - id) : 0},
                         bytes_of_text(last ? last + 1 : id)};
}
