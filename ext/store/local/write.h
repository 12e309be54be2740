// CREATE, WRITE, REPLACE and SYNC of local files.
#pragma once

#include "store/local/files.h"

// Carries out the requests that have one of those operations, and passes over the others.
void local_run_writes(LocalStore *store, StoreRequest *requests, size_t count);
bool local_start_write(LocalStore *store, StoreRequest *request);
