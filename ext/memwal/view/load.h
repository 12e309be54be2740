// Reads the shards of a view that is being opened, so that together they show one moment.
#pragma once

#include "memwal/view/view.h"

// Adds the shards that storage has and the view lacks, unread.
MUST_USE bool view_list_shards(View *view, Error *error);
// Reads these, which ascend. Unless they are all that it has, the view is partial.
MUST_USE bool view_load_shards(View *view, const ShardIndexes *shards, Error *error);
