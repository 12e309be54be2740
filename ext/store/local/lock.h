// The lock of a local store: flock on its root, which needs no file and ends with the process.
#pragma once

#include "store/local/files.h"

MUST_USE bool local_lock(Store *store, Error *error);
void local_unlock(Store *store);
