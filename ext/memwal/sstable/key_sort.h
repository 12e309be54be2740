// A stable radix sort of a KeyOrder's entries.
#pragma once

#include "memwal/sstable/key_order.h"

// The entries come in row order. Sorts them, by `keys` if there are any and else by rank, and marks
// all but the last of each key as superseded.
MUST_USE bool key_sort(KeyOrder *order, Error *error);
