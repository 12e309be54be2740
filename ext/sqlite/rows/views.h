// Views of a table as one connection sees them: through its cache, and with its open transaction.
#pragma once

#include "memwal/view/merge.h"
#include "sqlite/rows/registry.h"

// As view_open, for the latest version of the writer's table. Close it with views_close whatever
// the outcome.
MUST_USE bool views_open(Registry *registry, Writer *writer, ViewKind kind, const KeyList *keys,
                         View *view, Error *error);
// Takes a zeroed view too.
void views_close(Registry *registry, Writer *writer, View *view);

// Brings the view's rows of the open transaction up to date. No merge of it may be under way.
MUST_USE bool views_follow_transaction(View *view, const Writer *writer, Error *error);
