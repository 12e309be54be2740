// Directories that hold no file. A disk keeps them, and so does Azure with a hierarchical
// namespace.
#pragma once

#include "store/store.h"

// Whether a file or a link lies anywhere below `key`. What has a dot before its name, or before
// that of a directory below `key`, does not count.
MUST_USE bool store_holds_files(Store *store, const char *key, bool *holds, Error *error);

// Removes these directories and those below them, as far as they hold no file.
MUST_USE bool store_delete_directories(Store *store, const char *const *keys, size_t count,
                                       Error *error);
