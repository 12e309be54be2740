// Turns the message that describes a compression into an Encoding, or refuses it by name.
#include "format/lance_file/read/values/encoding.h"

#include "util/message.h"

static const struct {
    const char *name;
    unsigned places;
} forms[] = {
    [FORM_FLAT] = {"Flat", PLACE_CHUNK | PLACE_VALUE | PLACE_BLOCK},
    [FORM_SELF_PACKED] = {"InlineBitpacking", PLACE_CHUNK | PLACE_BLOCK},
    [FORM_PACKED] = {"OutOfLineBitpacking", PLACE_BLOCK},
    [FORM_RUNS] = {"Rle", PLACE_CHUNK | PLACE_BLOCK},
    [FORM_SPLIT] = {"ByteStreamSplit", PLACE_CHUNK},
    [FORM_VARIABLE] = {"Variable", PLACE_CHUNK | PLACE_VALUE | PLACE_BLOCK},
    [FORM_BLANK] = {"Constant", PLACE_VALUE},
    [FORM_FIXED_MEMBERS] = {"PackedStruct", PLACE_CHUNK | PLACE_VALUE},
    [FORM_MEMBERS] = {"VariablePackedStruct", PLACE_VALUE},
};

size_t field_plain_bits(const Field *field) {
    if (field->type.kind == TYPE_BOOL)
        return 1;
    if (field->type.kind == TYPE_FIXED_LIST)
        return field->type.dimension * field_plain_bits(field->children);
    size_t bits = (size_t)8 * field->type.width;
    for (size_t i = 0; field->type.kind == TYPE_STRUCT && i < field->child_count; i++) {
        size_t member = field_plain_bits(&field->children[i]);
        if (!member || member % 8)
            return 0;
        bits += member;
    }
    return bits;
}

bool refuse_type(const Field *field, Error *error) {
    return fail_damaged(error, "a page does not hold values of the type %s",
                        field ? field->logical_type : "that levels and indices have");
}

static bool refuse_nesting(const char *inner, const char *outer, Error *error) {
    return fail_unsupported(error, "the encoding %s is not supported %s; " REWRITE_ADVICE, inner,
                            outer);
}

static bool check_codec(const Pb__Codec *codec, Error *error) {
    if (!codec)
        return fail_damaged(error, "a page lacks a part of its encoding");
    if (!check_known(&codec->base, "the encoding", error))
        return false;
    int set = !!codec->flat + !!codec->variable + !!codec->constant + !!codec->packed +
              !!codec->self_packed + !!codec->symbols + !!codec->runs + !!codec->split +
              !!codec->compressed + !!codec->vector + !!codec->fixed_members + !!codec->members;
    return set == 1 || fail_damaged(error, "a page does not have exactly one encoding");
}

static bool parse_flat(const Pb__FlatCodec *flat, size_t *bits, Error *error) {
    *bits = flat->bits;
    return check_known(&flat->base, "the option of Flat", error) &&
           (!flat->compression || refuse_nesting("BufferCompression", "inside Flat", error));
}

static bool parse_inner_flat(const Pb__Codec *codec, const char *where, size_t *bits,
                             Error *error) {
    return check_codec(codec, error) &&
           (codec->flat ? parse_flat(codec->flat, bits, error)
                        : refuse_nesting("of this page", where, error));
}

static bool is_word(size_t bits) {
    return bits == 8 || bits == 16 || bits == 32 || bits == 64;
}

static bool parse_packed(const Pb__PackedCodec *packed, Encoding *encoding, Error *error) {
    size_t bits;
    encoding->bits = packed->unpacked_bits;
    if (!check_known(&packed->base, "the option of OutOfLineBitpacking", error) ||
        !parse_inner_flat(packed->packed, "inside OutOfLineBitpacking", &bits, error))
        return false;
    encoding->packed_bits = (unsigned)bits;
    return bits <= encoding->bits || fail_damaged(error, "values are packed wider than they are");
}

static bool parse_runs(const Pb__RunCodec *runs, Encoding *encoding, Error *error) {
    size_t bits;
    return check_known(&runs->base, "the option of Rle", error) &&
           parse_inner_flat(runs->values, "inside Rle", &encoding->bits, error) &&
           parse_inner_flat(runs->lengths, "inside Rle", &bits, error) &&
           (bits == 8 || refuse_nesting("Rle", "with run lengths wider than a byte", error));
}

static bool parse_variable(const Pb__VariableCodec *variable, Encoding *encoding, Error *error) {
    return check_known(&variable->base, "the option of Variable", error) &&
           (!variable->compression ||
            refuse_nesting("BufferCompression", "inside Variable", error)) &&
           parse_inner_flat(variable->offsets, "inside Variable", &encoding->bits, error) &&
           (encoding->bits == 32 || encoding->bits == 64 ||
            fail_damaged(error, "offsets have %zu bits", encoding->bits));
}

static bool has_members(const Field *field, size_t count) {
    return field && field->type.kind == TYPE_STRUCT && field->child_count == count;
}

static bool parse_fixed_members(const Pb__FixedMembersCodec *packed, const Field *field,
                                Encoding *encoding, Error *error) {
    bool fit = has_members(field, packed->n_member_bits);
    for (size_t i = 0; fit && i < packed->n_member_bits; i++)
        fit = packed->member_bits[i] == field_plain_bits(&field->children[i]);
    return (fit || refuse_type(field, error)) &&
           parse_inner_flat(packed->values, "inside PackedStruct", &encoding->bits, error);
}

static bool parse_members(const Pb__MembersCodec *packed, const Field *field, Arena *arena,
                          Encoding *encoding, Error *error) {
    if (!has_members(field, packed->n_members))
        return refuse_type(field, error);
    encoding->members = ARENA_ARRAY(arena, Encoding, packed->n_members + 1);
    if (!encoding->members)
        return fail_no_memory(error);
    for (size_t i = 0; i < packed->n_members; i++) {
        const Pb__MemberCodec *message = packed->members[i];
        Encoding *member = &encoding->members[i];
        if (!encoding_parse(message->values, PLACE_VALUE, &field->children[i], arena, member,
                            error))
            return false;
        member->length_bytes = message->length_bits / 8;
        if (encoding_is_variable(member)
                ? message->length_bits != 32 && message->length_bits != 64
                : message->length_bits || message->value_bits != 8 * encoding_value_bytes(member))
            return refuse_type(field, error);
    }
    return true;
}

static Form form_of(const Pb__Codec *codec) {
    return codec->flat            ? FORM_FLAT
           : codec->self_packed   ? FORM_SELF_PACKED
           : codec->packed        ? FORM_PACKED
           : codec->runs          ? FORM_RUNS
           : codec->split         ? FORM_SPLIT
           : codec->variable      ? FORM_VARIABLE
           : codec->constant      ? FORM_BLANK
           : codec->fixed_members ? FORM_FIXED_MEMBERS
                                  : FORM_MEMBERS;
}

static bool parse_form(const Pb__Codec *codec, const Field *field, Arena *arena, Encoding *encoding,
                       Error *error) {
    if (codec->compressed || codec->symbols || codec->vector)
        return refuse_nesting(codec->compressed ? "General"
                              : codec->symbols  ? "Fsst"
                                                : "FixedSizeList",
                              "in this place", error);
    encoding->form = form_of(codec);
    switch (encoding->form) {
    case FORM_FLAT:
        return parse_flat(codec->flat, &encoding->bits, error);
    case FORM_SELF_PACKED:
        return parse_flat(codec->self_packed, &encoding->bits, error);
    case FORM_PACKED:
        return parse_packed(codec->packed, encoding, error);
    case FORM_RUNS:
        return parse_runs(codec->runs, encoding, error);
    case FORM_SPLIT:
        return parse_inner_flat(codec->split->values, "inside ByteStreamSplit", &encoding->bits,
                                error);
    case FORM_VARIABLE:
        return parse_variable(codec->variable, encoding, error);
    case FORM_BLANK:
        return !codec->constant->has_value || refuse_nesting("Constant", "with a value", error);
    case FORM_FIXED_MEMBERS:
        return parse_fixed_members(codec->fixed_members, field, encoding, error);
    default:
        return parse_members(codec->members, field, arena, encoding, error);
    }
}

// Steps inside each wrapper, and leaves `*field` at the items of the innermost vector.
static bool parse_wrappers(const Pb__Codec **codec, Place place, const Field **field, Arena *arena,
                           Encoding *encoding, Error *error) {
    const Pb__CompressedCodec *general = (*codec)->compressed;
    if (general) {
        int32_t scheme = general->compression ? general->compression->scheme : SCHEME_NONE;
        if (scheme != SCHEME_LZ4 && scheme != SCHEME_ZSTD)
            return fail_unsupported(
                error, "the compression number %d is not supported; " REWRITE_ADVICE, scheme);
        encoding->scheme = (Scheme)scheme;
        if (!check_codec(*codec = general->values, error))
            return false;
    }
    const Pb__SymbolCodec *symbols = (*codec)->symbols;
    if (symbols && place != PLACE_BLOCK)
        return symbol_table_parse(message_bytes(symbols->table), arena, &encoding->symbols,
                                  error) &&
               check_codec(*codec = symbols->values, error) &&
               ((*codec)->variable || refuse_nesting("of this page", "inside Fsst", error));
    for (const Pb__VectorCodec *vector; place != PLACE_BLOCK && (vector = (*codec)->vector);) {
        if (!*field || (*field)->type.kind != TYPE_FIXED_LIST ||
            (*field)->type.dimension != vector->dimension ||
            encoding->vector_depth == LIMIT_VECTOR_DEPTH)
            return refuse_type(*field, error);
        encoding->items *= vector->dimension;
        encoding->bitmap_items[encoding->vector_depth++] =
            vector->has_validity ? encoding->items : 0;
        *field = (*field)->children;
        if (!check_codec(*codec = vector->items, error))
            return false;
    }
    return true;
}

static bool holds(const Encoding *encoding, const Field *field) {
    Form form = encoding->form;
    bool of_words =
        form == FORM_SELF_PACKED || form == FORM_PACKED || form == FORM_RUNS || form == FORM_SPLIT;
    if ((of_words || !field) && !is_word(encoding->bits))
        return false;
    if (!field)
        return of_words || form == FORM_FLAT;
    TypeKind kind = field->type.kind;
    if (form == FORM_VARIABLE)
        return kind == TYPE_STRING || kind == TYPE_BINARY;
    if (form == FORM_BLANK)
        return encoding->vector_depth || kind == TYPE_FIXED_LIST;
    if (form == FORM_MEMBERS || encoding->byte_for_bool)
        return true;
    return encoding->bits && encoding->bits == field_plain_bits(field);
}

bool encoding_parse(const Pb__Codec *codec, Place place, const Field *field, Arena *arena,
                    Encoding *encoding, Error *error) {
    const Field *item = field;
    *encoding = (Encoding){.items = 1};
    if (!check_codec(codec, error) ||
        !parse_wrappers(&codec, place, &item, arena, encoding, error) ||
        !parse_form(codec, item, arena, encoding, error))
        return false;
    Form form = encoding->form;
    if (!(forms[form].places & place))
        return refuse_nesting(forms[form].name, "in this place", error);
    if (encoding->vector_depth && form != FORM_FLAT && form != FORM_BLANK)
        return refuse_nesting(forms[form].name, "inside FixedSizeList", error);
    if (encoding->scheme && place == PLACE_VALUE && !encoding_is_variable(encoding))
        return refuse_nesting("General", "around full-zip values of a fixed width", error);
    encoding->byte_for_bool = item && item->type.kind == TYPE_BOOL && place == PLACE_VALUE &&
                              form == FORM_FLAT && encoding->bits == 8;
    return holds(encoding, item) || refuse_type(field, error);
}

size_t encoding_value_bytes(const Encoding *encoding) {
    size_t size = bitmap_size(encoding->items * encoding->bits);
    for (size_t i = 0; i < encoding->vector_depth; i++)
        size += bitmap_size(encoding->bitmap_items[i]);
    return size;
}
