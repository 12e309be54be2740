// A read-only table is a ScanTable: its columns and a lazy producer of rows. One module serves them
// all, as a function and through CREATE VIRTUAL TABLE. After the visible columns come the hidden
// ones: `uri`, the table's own argument if it has one, and `on_error`.
#pragma once

#include "sqlite/scan/cell.h"
#include "sqlite/tables/catalog.h"
#include "store/store.h"

typedef struct {
    const char *name;
    const char *type; // "INTEGER" or "TEXT"
} ScanColumn;

// What one scan asks for. It stays valid and in place from `start` until `stop`.
typedef struct {
    Store *store;            // NULL only for a table with `explains_open_error`
    const Error *open_error; // then why; otherwise NULL
    void *context;           // what scan_register_with was given, or NULL
    const char *uri;         // as given
    const char *argument;    // as text, numbers in decimal; NULL when not given
    bool skip_errors;        // on_error = 'skip'
    bool shows_values;       // for a table with `quotes_values`: it may
    uint64_t used_columns;   // see scan_uses

    // The query wants only the rows whose key has this value. SQLite checks again, so this may be
    // ignored. A value that matches nothing is no error.
    bool narrowed;
    const char *key_text; // of a TEXT key; NULL unless narrowed
    int64_t key_integer;  // of an INTEGER key

    bool descending; // only for a table that is `ordered`
} Scan;

// The callbacks share `state_size` bytes, which are zero at `start`. Under on_error = 'skip', a
// failed `start` or `next` quietly ends the scan and a failed `column` gives NULL.
struct ScanTable {
    const char *name;
    const ScanColumn *columns; // at most 60
    size_t column_count;

    const char *argument; // "at", "manifest" or NULL
    // Optional. Refuses a malformed argument, which is the query's fault and so is never skipped.
    bool (*check_argument)(const char *argument, Error *error);
    // Optional. Refuses what the host does not allow, which is never skipped either.
    bool (*check_allowed)(Error *error);

    // Optional: the name of a cheap column, never NULL, whose `=` arrives in Scan. An INTEGER key
    // must be unique; with a TEXT key, `place` tells the current row from others that share it.
    const char *key;
    uint64_t (*place)(const void *state);
    bool ordered; // rows come in key order, reversed for Scan.descending

    bool shows_rows;    // so stored views and triggers need stored_sql_may_read_rows()
    bool quotes_values; // a value of a row may be part of what it gives; see Scan.shows_values
    bool takes_no_uri;  // it reads no storage, has no hidden columns, and its Scan has no store
    bool explains_open_error; // `start` runs even when the uri is refused

    // Optional. Hears of each cursor that opens or closes, with the Scan's context.
    void (*count_cursor)(void *context, bool opens);

    size_t state_size;
    bool (*start)(void *state, const Scan *scan, Error *error);
    // Moves to the next row, the first one included, and sets `*found`, which starts false.
    bool (*next)(void *state, bool *found, Error *error);
    // Runs only for the cells that SQLite reads, perhaps twice. `cell` starts as NULL.
    bool (*column)(void *state, int column, Cell *cell, Error *error);
    // Optional. Goes back before the first row and keeps what was read, when a join repeats the
    // scan with the same uri and argument. The rest of the Scan may have changed.
    void (*rewind)(void *state);
    // Optional. Follows every `start`, a failed one too.
    void (*stop)(void *state);
};

#define SCAN_COLUMNS(array) .columns = (array), .column_count = COUNT_OF(array)

// True if the statement mentions the column, so that reads for it can be batched ahead.
static inline bool scan_uses(const Scan *scan, int column) {
    return (scan->used_columns >> column) & 1;
}

// True if the part that failed with `error`, such as one shard, is to be left out.
static inline bool scan_skips(const Scan *scan, const Error *error) {
    return scan->skip_errors && !error_ends_query(error);
}
