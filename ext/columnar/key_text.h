// A row's primary key in words, for messages.
#pragma once

#include "columnar/column.h"

// Appends the likes of {"region":"eu","id":7}, by the batch's own schema. Binary members are in
// hex.
void key_describe(const Batch *batch, size_t row, Buffer *out);
