// lance_fragments: every fragment, in the manifest's order.
#include "sqlite/tables/base/common.h"

#include "table/paths.h"
#include "util/message.h"

enum {
    FRAGMENT_ID,
    PHYSICAL_ROWS,
    DELETED_ROWS,
    DATA_FILES,
    DATA_BYTES,
    DELETION_FILE
};

static const ScanColumn columns[] = {
    [FRAGMENT_ID] = {"fragment_id", "INTEGER"},   [PHYSICAL_ROWS] = {"physical_rows", "INTEGER"},
    [DELETED_ROWS] = {"deleted_rows", "INTEGER"}, [DATA_FILES] = {"data_files", "INTEGER"},
    [DATA_BYTES] = {"data_bytes", "INTEGER"},     [DELETION_FILE] = {"deletion_file", "TEXT"},
};

typedef struct {
    Manifest manifest;
    FragmentPosition position;
    Fragment fragment;
    Arena row_memory;
} State;

static bool start(void *context, const Scan *scan, Error *error) {
    State *state = context;
    return table_open(scan->store, scan->argument, TABLE_READ, &state->manifest, error);
}

static bool next(void *context, bool *found, Error *error) {
    State *state = context;
    return fragments_next(&state->manifest, &state->position, &state->fragment, found, error);
}

static bool deletion_file(State *state, Cell *cell, Error *error) {
    const Fragment *fragment = &state->fragment;
    if (!fragment->deletion_file.data)
        return true;
    arena_reset(&state->row_memory);
    const Pb__DeletionFile *file = message_decode(
        &pb__deletion_file__descriptor, fragment->deletion_file, &state->row_memory, error);
    if (!file)
        return fail_in_manifest(error, &state->manifest);
    if (file->has_inline_bitmap)
        return true;
    FilePlace place = deletion_file_place(fragment->id, file, &state->row_memory);
    return place.name ? cell_printf(cell, "%s%s", place.directory, place.name)
                      : fail_no_memory(error);
}

static bool column(void *context, int index, Cell *cell, Error *error) {
    State *state = context;
    const Fragment *fragment = &state->fragment;
    switch (index) {
    case FRAGMENT_ID:
        return cell_unsigned(cell, fragment->id);
    case PHYSICAL_ROWS:
        return cell_count(cell, fragment->physical_rows);
    case DELETED_ROWS:
        return cell_count(cell, fragment->deleted_rows);
    case DATA_FILES:
        return cell_unsigned(cell, fragment->data_files);
    case DATA_BYTES:
        return cell_count(cell, fragment->data_bytes);
    default:
        return deletion_file(state, cell, error);
    }
}

static void restart(void *context) {
    ((State *)context)->position = (FragmentPosition){0};
}

static void stop(void *context) {
    State *state = context;
    manifest_close(&state->manifest);
    arena_free(&state->row_memory);
}

const ScanTable lance_fragments = {
    .name = "lance_fragments",
    SCAN_COLUMNS(columns),
    AT_ARGUMENT,
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .rewind = restart,
    .stop = stop,
};
