// A function that can fail returns false and fills the caller's Error, its last parameter.
#pragma once

#include <stdbool.h>

#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

// A kind exists only where some caller branches on it.
typedef enum {
    ERROR_NONE,
    ERROR_FAILED,
    ERROR_ABSENT, // the object does not exist; never used for "denied"
    ERROR_TAKEN,  // put-if-absent lost
    ERROR_FENCED, // another writer owns the shard
    ERROR_NO_MEMORY,
    ERROR_INTERRUPTED,
    ERROR_OVER_LIMIT,  // the input may be sound, but passes a bound of util/limits.h
    ERROR_UNSUPPORTED, // the input may be sound, but uses what this library lacks
    ERROR_CUT_OFF,     // rows lie in a MemWAL directory that the table does not use

    ERROR_BUSY,       // another has the lock
    ERROR_UNDONE,     // by a rollback
    ERROR_WRONG_PLAN, // only another plan of the statement could give the right rows

    // Why a row is refused.
    ERROR_KEY_TAKEN,
    ERROR_NULL_REFUSED, // the message is the column's name alone
    ERROR_MISFIT,       // a value does not fit its column's type

    // sqlite/advice.c says what to do about these.
    ERROR_NO_MEM_WAL,
    ERROR_CLAIM_LOST,     // of the shard that is the subject
    ERROR_FOREIGN_ROWS,   // another writer left unflushed rows in the shard that is the subject
    ERROR_NEEDS_SHARD,    // only the user can say where a row goes
    ERROR_SCHEMA_CHANGED, // since the table was declared
    ERROR_TRANSACTION_FULL,
    ERROR_CONFLICT,    // what a transaction read has changed
    ERROR_HIDDEN_ROWS, // of SSTables that pass for compacted and are not
    ERROR_BACKUP_UNFINISHED,
} ErrorKind;

typedef struct {
    ErrorKind kind;
    char message[1024]; // an overlong message loses its middle, so the cause at the end survives
    char subject[40];   // empty except where a kind or a SUBJECT_ says so
} Error;

// The subject of an ERROR_ABSENT for a place where a table could be made, but none is.
#define SUBJECT_TABLE "table"
// The subject of an error of any kind that concerns a blob, and not the file whose row names it.
#define SUBJECT_BLOB "blob"

void error_write(Error *error, ErrorKind kind, const char *format, ...) PRINTF_LIKE(3);
void error_write_prefix(Error *error, const char *format, ...) PRINTF_LIKE(2);
void error_set_subject(Error *error, const char *subject);

static inline bool error_returned(void) {
    return false;
}

// Each of these is false, so that `return fail(error, ...)` ends a function. They are macros
// because static analysis does not look inside variadic functions.
#define fail_as(error, kind, ...) (error_write(error, kind, __VA_ARGS__), error_returned())
#define fail(error, ...) fail_as(error, ERROR_FAILED, __VA_ARGS__)
#define fail_over_limit(error, ...) fail_as(error, ERROR_OVER_LIMIT, __VA_ARGS__)
#define fail_unsupported(error, ...) fail_as(error, ERROR_UNSUPPORTED, __VA_ARGS__)
#define fail_no_memory(error) fail_as(error, ERROR_NO_MEMORY, "out of memory")
// Puts "context: " before the message that is already there, and keeps its kind.
#define fail_within(error, ...) (error_write_prefix(error, __VA_ARGS__), error_returned())

// True for errors that say nothing about the data, which must never be skipped or shown as a row.
static inline bool error_ends_query(const Error *error) {
    return error->kind == ERROR_NO_MEMORY || error->kind == ERROR_INTERRUPTED;
}
