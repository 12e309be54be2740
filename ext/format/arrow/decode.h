// Turns the arrays of a stored batch into validated columns of another, possibly newer, schema.
#pragma once

#include "columnar/column.h"
#include "format/arrow/stored_batch.h"
#include "util/vector.h"

// Items of a dictionary, which come in a message of their own before the batches that use them.
typedef struct {
    int64_t id;
    bool is_delta; // they follow the earlier items, and do not replace them
    StoredBatch items;
} StoredDictionary;

// Serves one stream or file. A zeroed one is ready.
typedef struct {
    Decompressor decompressor;
    size_t filled_bytes; // spent so far on fields that were not stored, and on dictionaries
    VECTOR(StoredDictionary) dictionaries; // in the order of the stream
    bool passes_over;                      // the fields from `first_passed_id` up
    int32_t first_passed_id;
    const StoredBatch *source;
    bool suspect_nulls; // a field that is not nullable has nulls, which a null parent may excuse
} Decoder;

MUST_USE bool decoder_decode(Decoder *decoder, StoredSchema *schema, const StoredBatch *source,
                             Batch *batch, Error *error);
void decoder_free(Decoder *decoder);

// Arrays that hold something other than their values: the indices of a dictionary, or JSONB.

// Fills an empty column from a plain array.
typedef bool (*ColumnDecoder)(Decoder *decoder, const StoredField *stored, size_t length,
                              Column *column, Error *error);

MUST_USE bool decode_dictionary(Decoder *decoder, ColumnDecoder decode, const StoredField *stored,
                                size_t length, Column *column, Error *error);
MUST_USE bool decode_json(Decoder *decoder, ColumnDecoder decode, const StoredField *stored,
                          size_t length, Column *column, Error *error);
