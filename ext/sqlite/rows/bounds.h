// Which reads belong to the open transaction. SQLite tells a virtual table that a transaction has
// ended only if it has joined it, which reading does not make it do.
#pragma once

#include "sqlite/rows/table.h"

// Call before a read, and guard it if this sets `*guards`. `writable` is the table that reads if it
// takes any statement, and otherwise NULL.
MUST_USE bool bounds_before_read(Registry *registry, RowTable *writable, bool *guards,
                                 Error *error);

// Drops the guards of a transaction that only read, if it has ended.
void bounds_forget_ended(Registry *registry);

// For xBegin and xCreate.
void bounds_join(RowTable *table);
// For xCommit and xRollback. It ends the transaction of every session.
void bounds_leave(RowTable *table);
// For xDestroy, after which SQLite says nothing more to the table.
void bounds_abandon(RowTable *table);
