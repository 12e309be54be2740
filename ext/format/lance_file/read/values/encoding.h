// How the values of a page of version 2.1 or 2.2 are compressed, checked against their field.
#pragma once

#include "format/lance_file/read/values/symbols.h"

typedef enum {
    FORM_FLAT,
    FORM_SELF_PACKED, // bit-packed, with the width before each block
    FORM_PACKED,      // bit-packed, with the width in the message
    FORM_RUNS,
    FORM_SPLIT,
    FORM_VARIABLE,
    FORM_BLANK,         // vectors whose items are all null
    FORM_FIXED_MEMBERS, // a packed struct
    FORM_MEMBERS,       // one whose members have encodings of their own
} Form;

// An encoding is framed differently in each of these.
typedef enum {
    PLACE_CHUNK = 1, // the values of a mini-block chunk
    PLACE_VALUE = 2, // one value of a full-zip page
    PLACE_BLOCK = 4, // levels, or a dictionary
} Place;

typedef struct Encoding Encoding;

// From the outside in: a general compression, then FSST or layers of vectors, then the form.
struct Encoding {
    Scheme scheme;
    const SymbolTable *symbols;
    size_t vector_depth;
    size_t bitmap_items[LIMIT_VECTOR_DEPTH]; // for each value, in a layer with validity; else 0
    size_t items;                            // innermost ones in each value
    Form form;
    size_t bits; // of an item, or of an offset
    bool byte_for_bool;
    unsigned packed_bits;
    Encoding *members;
    size_t length_bytes; // before a member of variable size; 0 for one of fixed size
};

// With a NULL field the values are unsigned numbers of any usual width: levels or indices.
MUST_USE bool encoding_parse(const Pb__Codec *codec, Place place, const Field *field, Arena *arena,
                             Encoding *encoding, Error *error);

static inline bool encoding_is_variable(const Encoding *encoding) {
    return encoding->form == FORM_VARIABLE || encoding->form == FORM_MEMBERS;
}

// The size of one value of a fixed width in a full-zip page, with its bitmaps.
size_t encoding_value_bytes(const Encoding *encoding);

// The bits of one value of this field as Arrow lays it out, a STRUCT being its members one after
// another in whole bytes. It is 0 where they are not fixed.
size_t field_plain_bits(const Field *field);
MUST_USE bool refuse_type(const Field *field, Error *error);
