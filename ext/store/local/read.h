// READ and STAT of a local file.
#pragma once

#include "store/local/files.h"

MUST_USE bool local_read(const LocalStore *store, StoreRequest *request);
