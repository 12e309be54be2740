// LIST of a local directory.
#pragma once

#include "store/local/files.h"

MUST_USE bool local_list(const LocalStore *store, StoreRequest *request);
