// Where the uri leads that a database file stores for a read table. Such a table has no storage of
// its own in which CREATE could note its directory, so a relative uri has two readings.
#pragma once

#include "store/store.h"

// Opens `uri` from the working directory, or else from that of `database_file`, which may be NULL
// or empty. Refuses if each has a table of that name.
MUST_USE bool place_open(const char *uri, const char *database_file, Interrupt interrupt,
                         Store **store, Error *error);
