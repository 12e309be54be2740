// Builds the messages that describe a page's encodings, and calls zstd and LZ4.
#include "format/lance_file/write/codec.h"

#include <lz4.h>

enum {
    ZSTD_LEVEL = 1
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

static Pb__Codec *codec_variable(Codecs *codecs, const Page *page) {
    CodecNode *node = add_node(codecs);
    pb__variable_codec__init(&node->variable);
    node->variable.offsets = codec_flat(codecs, 8 * page_offset_width(page));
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

Pb__Codec *codec_plain(Codecs *codecs, const Page *page) {
    if (!page->width)
        return codec_variable(codecs, page);
    return page->leaf->type.kind == TYPE_FIXED_LIST ? codec_vector(codecs, page)
                                                    : codec_flat(codecs, 8 * page->width);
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
    size_t size = ZSTD_compressCCtx(compressor->context, out->data + out->size, bound, bytes.data,
                                    bytes.size, ZSTD_LEVEL);
    if (ZSTD_isError(size))
        out->failed = true;
    else
        out->size += size;
}
