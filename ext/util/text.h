#pragma once

#include "util/buffer.h"

bool text_is_utf8(Bytes text);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

// Decimal digits only: no sign, no spaces, no overflow.
MUST_USE bool text_to_u64(Bytes text, uint64_t *value);

// Appends `text` with each %XX decoded. A % that starts no such pair stays as it is.
void text_percent_decode(Bytes text, Buffer *out);
