// The store on a local file system.
#pragma once

#include "store/store.h"

MUST_USE bool local_store_open(const char *path, Store **store, Error *error);
