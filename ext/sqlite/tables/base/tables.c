// lance_tables: the tables under a directory. One is opened only if a cell needs it.
#include "sqlite/tables/base/common.h"

#include "store/uri.h"
#include "table/describe/catalog.h"
#include "table/describe/discovery.h"
#include "table/describe/size.h"
#include "table/paths.h"
#include "util/text.h"

enum {
    NAME,
    TABLE_URI,
    VERSION,
    MEM_WAL,
    READABLE,
    ERROR_TEXT,
    TABLE_ROWS,
    TABLE_BYTES,
    NAMESPACE,
    TABLE_NAME,
    INTERNAL
};

static const ScanColumn columns[] = {
    [NAME] = {"name", "TEXT"},
    [TABLE_URI] = {"table_uri", "TEXT"},
    [VERSION] = {"version", "INTEGER"},
    [MEM_WAL] = {"mem_wal", "INTEGER"},
    [READABLE] = {"readable", "INTEGER"},
    [ERROR_TEXT] = {"error", "TEXT"},
    [TABLE_ROWS] = {"table_rows", "INTEGER"},
    [TABLE_BYTES] = {"table_bytes", "INTEGER"},
    [NAMESPACE] = {"namespace", "TEXT"},
    [TABLE_NAME] = {"table_name", "TEXT"},
    [INTERNAL] = {"internal", "INTEGER"},
};

typedef struct {
    bool examined;
    bool has_version, has_indices, readable;
    uint64_t version;
    bool mem_wal;
} Summary;

typedef struct {
    const Scan *scan;
    Discovery discovery;
    const char *key;
    const char *uri;
    Arena row_memory;
    Store *store; // this and the manifest are those of the table at hand, once examined
    Manifest manifest;
    Summary summary;
    Error problem;
    Catalog catalog;
} State;

static bool start(void *context, const Scan *scan, Error *error) {
    (void)error;
    State *state = context;
    state->scan = scan;
    state->discovery.store = scan->store;
    return true;
}

static bool next(void *context, bool *found, Error *error) {
    State *state = context;
    state->summary = (Summary){0};
    if (!discovery_next(&state->discovery, &state->key, error))
        return false;
    *found = state->key != NULL;
    if (!*found)
        return true;
    arena_reset(&state->row_memory);
    state->uri = uri_join(state->discovery.store->uri, state->key, &state->row_memory);
    return state->uri || fail_no_memory(error);
}

static bool examine_manifest(Manifest *manifest, Summary *summary, Error *error) {
    const Pb__Index *index;
    summary->has_version = true;
    summary->version = manifest->message->version;
    summary->has_indices = manifest_find_index(manifest, MEM_WAL_INDEX_NAME, &index, error);
    if (!summary->has_indices && error_ends_query(error))
        return false;
    summary->mem_wal = index && !index_is_legacy_mem_wal(index);
    Schema schema;
    return flags_check_reader(manifest, error) && summary->has_indices &&
           manifest_schema(manifest, &schema, error);
}

static bool examine(State *state, Error *error) {
    Summary *summary = &state->summary;
    Error *problem = &state->problem;
    store_close(state->store);
    summary->readable =
        store_open(state->uri, state->discovery.store->interrupt, &state->store, problem) &&
        table_open(state->store, NULL, TABLE_EXPLAIN, &state->manifest, problem) &&
        examine_manifest(&state->manifest, summary, problem);
    summary->examined = summary->readable || !error_ends_query(problem);
    if (!summary->examined)
        *error = *problem;
    return summary->examined;
}

// The path below the root, or the root's own name if that is the table.
static const char *path_of(const State *state) {
    return *state->key ? state->key : strrchr(state->discovery.store->location, '/') + 1;
}

static const char *directory_of(const State *state) {
    const char *slash = strrchr(path_of(state), '/');
    return slash ? slash + 1 : path_of(state);
}

static bool name(const State *state, Cell *cell) {
    Bytes text = bytes_of_text(path_of(state));
    if (text_ends_with(path_of(state), TABLE_SUFFIX))
        text.size -= strlen(TABLE_SUFFIX);
    return cell_bytes(cell, text);
}

// The catalog is a table, so its rows are read only where rows may be shown.
static bool catalog_cell(State *state, int index, Cell *cell, Error *error) {
    const Store *root = state->discovery.store;
    const char *directory = directory_of(state);
    if (*state->key && state->scan->shows_values) {
        Bytes above = {(const uint8_t *)state->key, (size_t)(directory - state->key)};
        const char *key = arena_copy(&state->row_memory, above);
        const char *uri = key ? uri_join(root->uri, key, &state->row_memory) : NULL;
        if (!uri)
            return fail_no_memory(error);
        if (!catalog_load(&state->catalog, uri, root->interrupt, error))
            return false;
    }
    CatalogName known = catalog_name(&state->catalog, directory);
    Bytes text = index == NAMESPACE ? known.namespace : known.name;
    return !text.size || cell_bytes(cell, text);
}

// A manifest that is damaged further on gives NULL, like one that does not open.
static bool size_cell(State *state, int index, Cell *cell, Error *error) {
    FragmentTotals totals;
    Count bytes;
    if (index == TABLE_ROWS ? fragments_total_rows(&state->manifest, &totals, error)
                            : version_bytes(&state->manifest, &bytes, error))
        return cell_count(cell, index == TABLE_ROWS ? totals.live_rows : bytes);
    return !error_ends_query(error);
}

static bool column(void *context, int index, Cell *cell, Error *error) {
    State *state = context;
    const Summary *summary = &state->summary;
    if (index == NAME)
        return name(state, cell);
    if (index == TABLE_URI)
        return cell_text(cell, state->uri);
    if (index == INTERNAL)
        return cell_integer(cell, strcmp(directory_of(state), CATALOG_NAME) == 0);
    if (index == NAMESPACE || index == TABLE_NAME)
        return catalog_cell(state, index, cell, error);
    if (!summary->examined && !examine(state, error))
        return false;
    switch (index) {
    case VERSION:
        return cell_optional(cell, summary->has_version, summary->version);
    case MEM_WAL:
        return cell_optional(cell, summary->has_indices, summary->mem_wal);
    case TABLE_ROWS:
    case TABLE_BYTES:
        return !summary->readable || size_cell(state, index, cell, error);
    case READABLE:
        return cell_integer(cell, summary->readable);
    default:
        return summary->readable || cell_text(cell, state->problem.message);
    }
}

static void stop(void *context) {
    State *state = context;
    manifest_close(&state->manifest);
    store_close(state->store);
    catalog_free(&state->catalog);
    discovery_free(&state->discovery);
    arena_free(&state->row_memory);
}

const ScanTable lance_tables = {
    .name = "lance_tables",
    SCAN_COLUMNS(columns),
    .quotes_values = true,
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .stop = stop,
};
