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
