// A connection's session for each Lance table. SQLite tears virtual tables down and connects them
// again at will, even in a transaction, so claims, snapshots and pending rows live here instead.
#pragma once

#include "memwal/session/cursor.h"
#include "sqlite/api.h"

typedef struct RowTable RowTable;

typedef struct {
    Session *session;
    bool is_declared; // by a virtual table; otherwise it goes as soon as it is idle
} RegisteredTable;

// See bounds.c.
typedef struct {
    bool is_set;
    int state;        // of the temp database
    unsigned version; // its count of commits
} TransactionMark;

typedef struct {
    sqlite3 *db;
    size_t references;
    VECTOR(RegisteredTable) tables;
    RowTable *planned;   // the one that SQLite planned last, which is how lance_flush finds it
    RowTable *inserting; // the table whose schema and options its writer last took up
    bool wrote;          // rows of the open transaction may be in some table's WAL
    size_t joined_count; // of the tables that SQLite will tell when the transaction ends

    bool shuns_doubtful_terms; // while a statement is planned again; see module/doubts.h
    TransactionMark mark;

    // Of lance_rows. A correlated subquery opens its next cursor, closes the last, and only then
    // says which table it reads.
    bool awaits_function_start;
    SessionCursor function_pin; // keeps the snapshot meanwhile
} Registry;

// Has one reference, or is NULL.
Registry *registry_create(sqlite3 *db);
Registry *registry_retain(Registry *registry);
void registry_release(void *registry);

// The session of the store's table. It takes over the store, and uses no network.
MUST_USE Session *registry_session(Registry *registry, Store *store, bool declares, Error *error);
// Frees the sessions that no table has declared, and that have neither cursors nor guards.
void registry_tidy(Registry *registry);
bool registry_has_pending_rows(const Registry *registry);
