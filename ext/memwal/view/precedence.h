// Decides which rows stand, as the parts of a view go by: each shard from its newest rows to its
// oldest, and then the base table. A key's rows stand in the first part of each shard that has it,
// and in the base table only if no shard has it.
#pragma once

#include "columnar/key_block.h"
#include "columnar/key_list.h"

// A zeroed one is ready to start.
typedef struct {
    KeyList *keys; // of a look-up, which hides all other rows; NULL in a scan
    bool replaces; // otherwise no row hides another

    // Parts are numbered from 1. Each key that was met has the last part in which a row of it
    // stood. A look-up numbers keys by its own list, and a scan by `met`.
    KeySet met;
    VECTOR(size_t) holders;
    size_t part, first_part_of_shard;
    bool in_base;
    size_t met_count, met_in_shard_count;
    KeyBlock block;
} Precedence;

MUST_USE bool precedence_start(Precedence *order, KeyList *keys, bool replaces, Error *error);
void precedence_free(Precedence *order);

typedef enum {
    ENTERS_OLDER_PART, // of the same shard
    ENTERS_SHARD,
    ENTERS_BASE,
} Entrance;

// Moves on to the next part. False if a look-up can have no row there that stands.
bool precedence_enter(Precedence *order, Entrance entrance);

// Whether it looks at the keys of this part. Otherwise all its rows stand.
static inline bool precedence_needs_keys(const Precedence *order) {
    return order->keys || (order->in_base ? order->met_count > 0 : order->replaces);
}

// Sets the bits of the rows that do not stand, and passes over those whose bits are set.
MUST_USE bool precedence_hide(Precedence *order, const Batch *batch, uint8_t *hidden, Error *error);
