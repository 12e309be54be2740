// A bound on the keys of a view whose key is one signed integer.
#pragma once

#include "memwal/view/view.h"

// No row or tombstone of the whole view, its transaction included, has a key above `*highest`. The
// keys of a file are read once for as long as it is cached. It gives up after `most_rows` of them,
// and the bound is then INT64_MAX.
MUST_USE bool view_find_highest_key(View *view, uint64_t most_rows, int64_t *highest, Error *error);
