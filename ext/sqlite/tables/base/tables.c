// lance_tables: the tables under a directory. One is opened only if a cell needs it.
#include "sqlite/tables/base/common.h"

#include "store/uri.h"
#include "table/discovery.h"
#include "util/text.h"

enum {
    NAME,
    TABLE_URI,
    VERSION,
    MEM_WAL,
    READABLE,
    ERROR_TEXT
};

static const ScanColumn columns[] = {
    [NAME] = {"name", "TEXT"},
    [TABLE_URI] = {"table_uri", "TEXT"},
    [VERSION] = {"version", "INTEGER"},
    [MEM_WAL] = {"mem_wal", "INTEGER"},
    [READABLE] = {"readable", "INTEGER"},
    [ERROR_TEXT] = {"error", "TEXT"},
};

typedef struct {
    bool examined;
    bool has_version, has_indices, readable;
    uint64_t version;
    bool mem_wal;
} Findings;

typedef struct {
    Discovery discovery;
    const char *key;
    const char *uri;
    Arena row_memory;
    Findings findings;
    Error problem;
} State;

static bool start(void *context, const Scan *scan, Error *error) {
    (void)error;
    ((State *)context)->discovery.store = scan->store;
    return true;
}

static bool next(void *context, bool *found, Error *error) {
    State *state = context;
    state->findings = (Findings){0};
    if (!discovery_next(&state->discovery, &state->key, error))
        return false;
    *found = state->key != NULL;
    if (!*found)
        return true;
    arena_reset(&state->row_memory);
    state->uri = uri_join(state->discovery.store->uri, state->key, &state->row_memory);
    return state->uri || fail_no_memory(error);
}

static bool examine_manifest(Manifest *manifest, Findings *findings, Error *error) {
    const Pb__Index *index;
    findings->has_version = true;
    findings->version = manifest->message->version;
    findings->has_indices = manifest_find_index(manifest, MEM_WAL_INDEX_NAME, &index, error);
    if (!findings->has_indices && error_ends_query(error))
        return false;
    findings->mem_wal = index && !index_is_legacy_mem_wal(index);
    Schema schema;
    return flags_check_reader(manifest, error) && findings->has_indices &&
           manifest_schema(manifest, &schema, error);
}

static bool examine(State *state, Error *error) {
    Findings *findings = &state->findings;
    Error *problem = &state->problem;
    Store *store;
    Manifest manifest = {0};
    findings->readable =
        store_open(state->uri, state->discovery.store->interrupt, &store, problem) &&
        table_open(store, NULL, TABLE_EXPLAIN, &manifest, problem) &&
        examine_manifest(&manifest, findings, problem);
    manifest_close(&manifest);
    store_close(store);
    findings->examined = findings->readable || !error_ends_query(problem);
    if (!findings->examined)
        *error = *problem;
    return findings->examined;
}

// The path below the root, without ".lance".
static bool name(const State *state, Cell *cell) {
    const char *path = state->key;
    if (!*path)
        path = strrchr(state->discovery.store->location, '/') + 1;
    Bytes text = bytes_of_text(path);
    if (text_ends_with(path, ".lance"))
        text.size -= strlen(".lance");
    return cell_bytes(cell, text);
}

static bool column(void *context, int index, Cell *cell, Error *error) {
    State *state = context;
    const Findings *findings = &state->findings;
    if (index == NAME)
        return name(state, cell);
    if (index == TABLE_URI)
        return cell_text(cell, state->uri);
    if (!findings->examined && !examine(state, error))
        return false;
    switch (index) {
    case VERSION:
        return cell_optional(cell, findings->has_version, findings->version);
    case MEM_WAL:
        return cell_optional(cell, findings->has_indices, findings->mem_wal);
    case READABLE:
        return cell_integer(cell, findings->readable);
    default:
        return findings->readable || cell_text(cell, state->problem.message);
    }
}

static void stop(void *context) {
    State *state = context;
    discovery_free(&state->discovery);
    arena_free(&state->row_memory);
}

const ScanTable lance_tables = {
    .name = "lance_tables",
    SCAN_COLUMNS(columns),
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .stop = stop,
};
