// lance_feature_flags: every named bit, and any other bit that is set.
#include "sqlite/tables/base/common.h"

enum {
    VERSION,
    BIT,
    VALUE,
    NAME,
    READER,
    WRITER,
    SUPPORTED,
    DESCRIPTION
};

static const ScanColumn columns[] = {
    [VERSION] = {"version", "INTEGER"},     [BIT] = {"bit", "INTEGER"},
    [VALUE] = {"value", "INTEGER"},         [NAME] = {"name", "TEXT"},
    [READER] = {"reader", "INTEGER"},       [WRITER] = {"writer", "INTEGER"},
    [SUPPORTED] = {"supported", "INTEGER"}, [DESCRIPTION] = {"description", "TEXT"},
};

typedef struct {
    Manifest manifest;
    int bit;
} State;

static void restart(void *context) {
    ((State *)context)->bit = -1;
}

static bool start(void *context, const Scan *scan, Error *error) {
    State *state = context;
    restart(state);
    return table_open(scan->store, scan->argument, TABLE_EXPLAIN, &state->manifest, error);
}

static bool next(void *context, bool *found, Error *error) {
    (void)error;
    State *state = context;
    uint64_t set = state->manifest.message->reader_flags | state->manifest.message->writer_flags;
    while (!*found && ++state->bit < 64)
        *found = flag_name(state->bit) || (set & FLAG_BIT(state->bit));
    return true;
}

static bool column(void *context, int index, Cell *cell, Error *error) {
    (void)error;
    const State *state = context;
    const Pb__Manifest *message = state->manifest.message;
    uint64_t value = FLAG_BIT(state->bit);
    switch (index) {
    case VERSION:
        return cell_unsigned(cell, message->version);
    case BIT:
        return cell_integer(cell, state->bit);
    case VALUE:
        return cell_integer(cell, (int64_t)value);
    case NAME:
        return cell_text(cell, flag_name(state->bit));
    case READER:
        return cell_integer(cell, (message->reader_flags & value) != 0);
    case WRITER:
        return cell_integer(cell, (message->writer_flags & value) != 0);
    case SUPPORTED:
        return cell_integer(cell, (FLAGS_SUPPORTED & value) != 0);
    default:
        return cell_text(cell, flag_description(state->bit));
    }
}

static void stop(void *context) {
    manifest_close(&((State *)context)->manifest);
}

const ScanTable lance_feature_flags = {
    .name = "lance_feature_flags",
    SCAN_COLUMNS(columns),
    AT_ARGUMENT,
    .state_size = sizeof(State),
    .start = start,
    .next = next,
    .column = column,
    .rewind = restart,
    .stop = stop,
};
