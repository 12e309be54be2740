// What SQLite does not tell us of an IN, and only the text of the SQL can. It hides the collation
// of the subquery, and offers each column of `(a, b) IN (...)` just as it offers `a = other.x`.
// Nothing but a COLLATE in that subquery overrides a column's own collation.
#pragma once

#include "sqlite/api.h"

enum {
    IN_OF_ROW = 1,
    IN_OF_ROW_COLLATED = 2,
    IN_UNDER_HOSTS_COLLATION = 4, // of any IN, and none that is built into SQLite
};

// Sets those bits for the running statements, and for the views and triggers that they may use. It
// may find too much. Returns SQLite's code.
int running_in_terms(sqlite3 *db, unsigned *found);
