// The lines of a file of any size, in any store. One ends in LF, CR LF or CR.
#pragma once

#include "store/store.h"
#include "store/uri.h"

// Zeroed, it is safe to close.
typedef struct {
    Bytes line;      // with its ending; empty at the end of the file
    uint64_t number; // of that line, from 1

    Uri uri;
    Store *store;
    StoreRequest read;
    StoreInfo info;
    Buffer text;    // what has been read, from some line on
    size_t next;    // where the next line starts in it
    size_t feed_at; // no LF lies between `next` and this place
} Lines;

// Reads the first line, without a byte-order mark.
MUST_USE bool lines_open(Lines *lines, const char *uri, Interrupt interrupt, Error *error);
MUST_USE bool lines_next(Lines *lines, Error *error);
void lines_close(Lines *lines);

// Puts the file and a line's number before the error's message, and is false.
bool lines_point_at(const Lines *lines, uint64_t number, Error *error);
#define fail_at_line(lines, number, error, ...)                                                    \
    (fail(error, __VA_ARGS__), (void)lines_point_at(lines, number, error), error_returned())
// The same with ERROR_OVER_LIMIT, for a row that is too long.
bool lines_refuse_row(const Lines *lines, uint64_t number, Error *error);
