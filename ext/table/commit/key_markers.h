// How a field says that it is part of the primary key. It has to say so twice, in its metadata and
// in its own members: Lance's table layer reads the members, and its MemWAL writer the metadata.
#pragma once

#include "schema.pb-c.h"
#include "util/arena.h"

// Also makes it NOT NULL, and keeps its other metadata. `position` counts from 1, or is 0 for the
// only member.
MUST_USE bool field_join_key(Pb__Field *field, size_t position, Arena *arena, Error *error);
