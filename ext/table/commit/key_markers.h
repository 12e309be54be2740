// How a field says that it is part of the primary key. It has to say so twice, in its metadata and
// in its own members: Lance's table layer reads the members, and its MemWAL writer the metadata.
#pragma once

#include "transaction.pb-c.h"
#include "util/arena.h"

// The metadata of a member of the key. `position` counts from 1, or is 0 for the only member. NULL
// without memory.
Pb__MapUpdate *key_markers_create(size_t position, Arena *arena);

// Sets the field's members from its metadata.
void field_derive_key(Pb__Field *field);
