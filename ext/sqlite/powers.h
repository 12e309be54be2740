// LANCE_SQLITE_ALLOW: what the host lets SQL do beyond reading metadata and writing to the WAL.
// When it is unset all powers are on, unless LANCE_SQLITE_ROOTS is set: then all are off.
#pragma once

#include "util/error.h"

typedef enum {
    POWER_ROWS,   // show the values of rows
    POWER_COMMIT, // make versions of a base table
    POWER_DELETE, // delete files
} Power;

// Both read the environment. A list with an unknown word grants nothing.
bool power_is_granted(Power power);
// `user` is the SQL name of what needs the power. The refusal names the variable.
MUST_USE bool power_require(Power power, const char *user, Error *error);

// A stranger's file could copy any table into itself with a trigger. So views and triggers that a
// file stores read rows only where LANCE_SQLITE_ROOTS says which tables those may be. Otherwise a
// table that shows rows is SQLITE_VTAB_DIRECTONLY, which temporary views may still use.
bool stored_sql_may_read_rows(void);
// Says that `user` shows no values to a statement that may run a stored trigger, and is false.
bool fail_beside_stored_trigger(const char *user, Error *error);
