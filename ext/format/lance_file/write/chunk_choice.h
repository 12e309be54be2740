// Picks the encoding of a mini-block page's values.
#pragma once

#include "format/lance_file/write/chunk_values.h"

// The caller frees `values` whatever the outcome.
MUST_USE bool chunk_values_choose(ChunkValues *values, const Page *page, Compressor *compressor,
                                  Error *error);
