// DELETE and DELETE_DIRECTORY in a local directory.
#pragma once

#include "store/local/files.h"

MUST_USE bool local_delete(LocalStore *store, StoreRequest *request);
