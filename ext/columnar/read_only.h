// The types that we read but cannot write. Each is held in memory as one of the plain types.
#pragma once

#include "columnar/field.h"
#include "util/arena.h"

// Why Lance stores a field differently from others of its logical type, or NULL.
const char *read_only_reason(const Pb__Field *message);

// Gives its type and storage to a field that cannot be written, whose children are complete. One
// that we cannot read either stays TYPE_UNSUPPORTED.
MUST_USE bool read_only_resolve(Field *field, Arena *arena, Error *error);
