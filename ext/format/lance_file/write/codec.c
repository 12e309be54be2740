// Builds the messages that describe a page's encodings, and calls zstd and LZ4.
#include "format/lance_file/write/codec.h"

#include "util/message.h"
#include "util/text.h"

#include <lz4.h>

enum {
    ZSTD_LEVEL = 1,
    FEWEST_CHUNK_BYTES = 64
};

typedef struct CodecNode CodecNode;

static CodecNode *add_node(Codecs *codecs) {
    CodecNode *node = &codecs->nodes[codecs->count++];
    pb__codec__init(&node->codec);
    return node;
}

static Pb__FlatCodec *set_bits(CodecNode *node, size_t bits) {
    pb__flat_codec__init(&node->flat);
    node->flat.has_bits = true;
    node->flat.bits = bits;
    return &node->flat;
}

Pb__Codec *codec_flat(Codecs *codecs, size_t bits) {
    CodecNode *node = add_node(codecs);
    node->codec.flat = set_bits(node, bits);
    return &node->codec;
}

Pb__Codec *codec_self_packed(Codecs *codecs, size_t unpacked_bits) {
    CodecNode *node = add_node(codecs);
    node->codec.self_packed = set_bits(node, unpacked_bits);
    return &node->codec;
}

Pb__Codec *codec_packed(Codecs *codecs, size_t unpacked_bits, size_t packed_bits) {
    CodecNode *node = add_node(codecs);
    pb__packed_codec__init(&node->packed);
    node->packed.has_unpacked_bits = true;
    node->packed.unpacked_bits = unpacked_bits;
    node->packed.packed = codec_flat(codecs, packed_bits);
    node->codec.packed = &node->packed;
    return &node->codec;
}

Pb__Codec *codec_runs(Codecs *codecs, size_t value_bits) {
    CodecNode *node = add_node(codecs);
    pb__run_codec__init(&node->runs);
    node->runs.values = codec_flat(codecs, value_bits);
    node->runs.lengths = codec_flat(codecs, 8);
    node->codec.runs = &node->runs;
    return &node->codec;
}

Pb__Codec *codec_split(Codecs *codecs, size_t value_bits) {
    CodecNode *node = add_node(codecs);
    pb__split_codec__init(&node->split);
    node->split.values = codec_flat(codecs, value_bits);
    node->codec.split = &node->split;
    return &node->codec;
}

Pb__Codec *codec_compressed(Codecs *codecs, Scheme scheme, Pb__Codec *values) {
    CodecNode *node = add_node(codecs);
    pb__compression__init(&node->compression);
    node->compression.has_scheme = true;
    node->compression.scheme = (int32_t)scheme;
    pb__compressed_codec__init(&node->compressed);
    node->compressed.compression = &node->compression;
    node->compressed.values = values;
    node->codec.compressed = &node->compressed;
    return &node->codec;
}

static Pb__Codec *codec_variable(Codecs *codecs, const Type *type) {
    CodecNode *node = add_node(codecs);
    pb__variable_codec__init(&node->variable);
    node->variable.offsets = codec_flat(codecs, type->large ? 64 : 32);
    node->codec.variable = &node->variable;
    return &node->codec;
}

static Pb__Codec *codec_vector(Codecs *codecs, const Page *page) {
    CodecNode *node = add_node(codecs);
    pb__vector_codec__init(&node->vector);
    node->vector.has_dimension = true;
    node->vector.dimension = page->leaf->type.dimension;
    node->vector.items = codec_flat(codecs, (size_t)8 * page->leaf->children->type.width);
    node->vector.has_has_validity = node->vector.has_validity = page->item_validity.size > 0;
    node->codec.vector = &node->vector;
    return &node->codec;
}

static Pb__Codec *codec_fixed_members(Codecs *codecs, const Page *page) {
    const Field *leaf = page->leaf;
    CodecNode *node = add_node(codecs);
    Pb__FixedMembersCodec *packed = node->codec.fixed_members = &node->fixed_members;
    pb__fixed_members_codec__init(packed);
    packed->values = codec_flat(codecs, 8 * page->width);
    packed->member_bits = ARENA_ARRAY(&codecs->memory, uint64_t, leaf->child_count);
    codecs->failed |= !packed->member_bits;
    for (; !codecs->failed && packed->n_member_bits < leaf->child_count; packed->n_member_bits++)
        packed->member_bits[packed->n_member_bits] =
            8 * leaf_width(&leaf->children[packed->n_member_bits]);
    return &node->codec;
}

static Pb__MemberCodec *codec_member(const Type *type, Arena *arena) {
    Codecs *codecs = ARENA_ARRAY(arena, Codecs, 1);
    Pb__MemberCodec *member = codecs ? ARENA_ARRAY(arena, Pb__MemberCodec, 1) : NULL;
    if (!member)
        return NULL;
    pb__member_codec__init(member);
    member->has_value_bits = type->width > 0;
    member->value_bits = (uint64_t)8 * type->width;
    member->has_length_bits = !type->width;
    member->length_bits = type->large ? 64 : 32;
    member->values =
        type->width ? codec_flat(codecs, member->value_bits) : codec_variable(codecs, type);
    return member;
}

static Pb__Codec *codec_members(Codecs *codecs, const Field *leaf) {
    CodecNode *node = add_node(codecs);
    Pb__MembersCodec *packed = node->codec.members = &node->members;
    pb__members_codec__init(packed);
    packed->members = ARENA_ARRAY(&codecs->memory, Pb__MemberCodec *, leaf->child_count);
    codecs->failed |= !packed->members;
    for (size_t i = 0; !codecs->failed && i < leaf->child_count; i++) {
        packed->members[packed->n_members++] =
            codec_member(&leaf->children[i].type, &codecs->memory);
        codecs->failed = !packed->members[i];
    }
    return &node->codec;
}

Pb__Codec *codec_plain(Codecs *codecs, const Page *page) {
    if (page->leaf->storage == STORAGE_PACKED)
        return page->width ? codec_fixed_members(codecs, page) : codec_members(codecs, page->leaf);
    if (!page->width)
        return codec_variable(codecs, &page->leaf->type);
    return page->leaf->type.kind == TYPE_FIXED_LIST ? codec_vector(codecs, page)
                                                    : codec_flat(codecs, 8 * page->width);
}

void codecs_encode(Codecs *codecs, const ProtobufCMessage *layout, Buffer *out) {
    if (codecs->failed)
        out->failed = true;
    else
        message_encode(layout, out);
    arena_free(&codecs->memory);
}

static Bytes setting(const FieldPath *path, const char *key) {
    for (size_t step = path->depth; step-- > 0;) {
        const Pb__Field *message = path->fields[step]->message;
        const Pb__Entry *entry = message ? field_find_metadata(message, key) : NULL;
        if (entry)
            return message_bytes(entry->value);
    }
    return (Bytes){0};
}

Asked settings_of(const FieldPath *path) {
    Bytes scheme = setting(path, "lance-encoding:compression");
    Bytes threshold = setting(path, "lance-encoding:rle-threshold");
    Asked asked = {.is_plain = text_is_word(scheme, "none"),
                   .forbids_split = text_is_word(setting(path, "lance-encoding:bss"), "off"),
                   .forbids_runs = text_is_word(threshold, "0") || text_is_word(threshold, "0.0"),
                   .wants_full_zip = text_is_word(
                       setting(path, "lance-encoding:structural-encoding"), "fullzip")};
    uint64_t number;
    if (text_is_word(scheme, "lz4"))
        asked.scheme = SCHEME_LZ4;
    if (text_is_word(scheme, "zstd")) {
        bool has_level = text_to_u64(setting(path, "lance-encoding:compression-level"), &number);
        asked.scheme = SCHEME_ZSTD;
        asked.level = has_level && number ? (int)size_min(number, (size_t)ZSTD_maxCLevel())
                                          : ZSTD_CLEVEL_DEFAULT;
    }
    if (text_to_u64(setting(path, "lance-encoding:minichunk-size"), &number))
        asked.chunk_bytes = size_max(number, FEWEST_CHUNK_BYTES);
    return asked;
}

void compressor_free(Compressor *compressor) {
    ZSTD_freeCCtx(compressor->context);
    compressor->context = NULL;
}

static void append_lz4(Bytes bytes, Buffer *out) {
    int bound = LZ4_compressBound((int)bytes.size);
    buffer_append_u32(out, (uint32_t)bytes.size);
    if (!buffer_reserve(out, (size_t)bound))
        return;
    int size = LZ4_compress_default((const char *)bytes.data, (char *)out->data + out->size,
                                    (int)bytes.size, bound);
    out->failed = size <= 0;
    out->size += (size_t)size;
}

void compressor_append(Compressor *compressor, Scheme scheme, Bytes bytes, Buffer *out) {
    if (scheme == SCHEME_LZ4) {
        append_lz4(bytes, out);
        return;
    }
    if (!compressor->context)
        compressor->context = ZSTD_createCCtx();
    size_t bound = ZSTD_compressBound(bytes.size);
    buffer_append_u64(out, bytes.size);
    if (!compressor->context || !buffer_reserve(out, bound)) {
        out->failed = true;
        return;
    }
    size_t size =
        ZSTD_compressCCtx(compressor->context, out->data + out->size, bound, bytes.data, bytes.size,
                          compressor->asked.level ? compressor->asked.level : ZSTD_LEVEL);
    if (ZSTD_isError(size))
        out->failed = true;
    else
        out->size += size;
}
