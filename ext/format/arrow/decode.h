// Turns the arrays of a stored batch into validated columns of another, possibly newer, schema.
#pragma once

#include "columnar/column.h"
#include "format/arrow/stored_batch.h"

// Serves one stream or file. A zeroed one is ready.
typedef struct {
    Decompressor decompressor;
    size_t filled_bytes; // spent so far on fields that were not stored
    const StoredBatch *source;
    bool suspect_nulls; // a field that is not nullable has nulls, which a null parent may excuse
} Decoder;

MUST_USE bool decoder_decode(Decoder *decoder, StoredSchema *schema, const StoredBatch *source,
                             Batch *batch, Error *error);
void decoder_free(Decoder *decoder);
