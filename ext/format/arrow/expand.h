// Arrays that hold something other than their values: the indices of a dictionary, or JSONB.
#pragma once

#include "format/arrow/decode.h"

// Fills an empty column from a plain array.
typedef bool (*ColumnDecoder)(Decoder *decoder, const StoredField *stored, size_t length,
                              Column *column, Error *error);

MUST_USE bool decode_dictionary(Decoder *decoder, ColumnDecoder decode, const StoredField *stored,
                                size_t length, Column *column, Error *error);
MUST_USE bool decode_json(Decoder *decoder, ColumnDecoder decode, const StoredField *stored,
                          size_t length, Column *column, Error *error);
