// The messages that tell a reader how values are stored, and compressed bytes as a page holds them.
#pragma once

#include "data_file.pb-c.h"
#include "format/lance_file/container.h"
#include "format/lance_file/write/page.h"

#include <zstd.h>

// Room for the few messages of one page layout. A zeroed one is empty.
typedef struct {
    struct CodecNode {
        Pb__Codec codec;
        union {
            Pb__FlatCodec flat;
            Pb__VariableCodec variable;
            Pb__PackedCodec packed;
            Pb__RunCodec runs;
            Pb__VectorCodec vector;
            Pb__CompressedCodec compressed;
        };
        Pb__Compression compression;
    } nodes[10]; // two for each kind of level, three for the values, two for a dictionary
    size_t count;
} Codecs;

Pb__Codec *codec_flat(Codecs *codecs, size_t bits);
Pb__Codec *codec_packed(Codecs *codecs, size_t unpacked_bits, size_t packed_bits);
Pb__Codec *codec_self_packed(Codecs *codecs, size_t unpacked_bits);
Pb__Codec *codec_runs(Codecs *codecs, size_t value_bits);
Pb__Codec *codec_compressed(Codecs *codecs, Scheme scheme, Pb__Codec *values);
// The page's values as they are, with a byte for each BOOL.
Pb__Codec *codec_plain(Codecs *codecs, const Page *page);

// A zeroed one is ready for use.
typedef struct {
    bool prefers_speed;
    ZSTD_CCtx *context;
} Compressor;

void compressor_free(Compressor *compressor);
// Appends the length of `bytes` and one zstd frame or LZ4 block, which takes at most a GiB. Only
// memory can run out, which fails `out`.
void compressor_append(Compressor *compressor, Scheme scheme, Bytes bytes, Buffer *out);
