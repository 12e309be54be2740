// The arguments of CREATE VIRTUAL TABLE, which SQLite hands over as raw text.
#pragma once

#include "util/arena.h"

// Each of `texts` is `value` or `name = value`, the value bare or quoted as in SQL. Unnamed values
// come first and stand for the first `positional_count` of `names`. `values` gets one entry for
// each name: dequoted, or NULL if not given or a bare NULL. Unknown and repeated names are refused.
MUST_USE bool arguments_parse(const char *const *texts, size_t text_count, const char *const *names,
                              size_t name_count, size_t positional_count, Arena *arena,
                              const char **values, Error *error);

// The same for the text arguments of a function. Each has a name, and its value is only trimmed.
MUST_USE bool arguments_parse_verbatim(const char *const *texts, size_t text_count,
                                       const char *const *names, size_t name_count, Arena *arena,
                                       const char **values, Error *error);
