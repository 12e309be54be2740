// An SSTable's _pk_index, by which Lance hides the older rows of each key that the SSTable holds.
#pragma once

#include "format/lance_file/write/data_file.h"
#include "table/index/key_order.h"

// `pages` gets every key with its row, in key order, and `lookup` the first and last key of each
// run of those.
MUST_USE bool key_index_write(const Schema *schema, const KeyOrder *order, DataFileVersion version,
                              Rope *pages, Rope *lookup, Error *error);
