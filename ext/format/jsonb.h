// The binary form in which Lance stores a JSON column. It is not SQLite's JSONB.
#pragma once

#include "util/buffer.h"

// Appends the document as compact JSON text, which is at most a few times as long.
MUST_USE bool jsonb_to_text(Bytes stored, Buffer *out, Error *error);
