// Whether a shard's unflushed entries can be replayed, as our reader and writer do it, but without
// keeping their rows.
#pragma once

#include "doctor/problem.h"
#include "memwal/view/base_table.h"
#include "memwal/wal/entry.h"

// Set `base` and zero the rest for each shard.
typedef struct {
    const BaseTable *base; // NULL if the table's schema is not known: then no value is looked at
    size_t bytes;          // that a replay would hold by now
    bool is_over_limit, needs_lance; // each is reported once
} ReplayCheck;

// Takes the next entry. False with `code` and the error set if it has a problem, or if the error
// ends the query.
MUST_USE bool replay_check_entry(ReplayCheck *check, Bytes bytes, WalEntry *entry, Code *code,
                                 Error *error);

// The first column of a type that only Lance writes, or NULL.
const Field *find_column_for_lance(const Schema *schema);
