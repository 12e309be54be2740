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
            Pb__SplitCodec split;
            Pb__FixedMembersCodec fixed_members;
            Pb__MembersCodec members;
        };
        Pb__Compression compression;
    } nodes[14]; // three for each kind of level, four for the values, three for a dictionary
    size_t count;
    Arena memory; // for the members of a packed struct
    bool failed;
} Codecs;

// Encodes a layout that has these codecs, and frees them.
void codecs_encode(Codecs *codecs, const ProtobufCMessage *layout, Buffer *out);

Pb__Codec *codec_flat(Codecs *codecs, size_t bits);
Pb__Codec *codec_packed(Codecs *codecs, size_t unpacked_bits, size_t packed_bits);
Pb__Codec *codec_self_packed(Codecs *codecs, size_t unpacked_bits);
Pb__Codec *codec_runs(Codecs *codecs, size_t value_bits);
Pb__Codec *codec_split(Codecs *codecs, size_t value_bits);
Pb__Codec *codec_compressed(Codecs *codecs, Scheme scheme, Pb__Codec *values);
// The page's values as they are, with a byte for each BOOL.
Pb__Codec *codec_plain(Codecs *codecs, const Page *page);

// What the metadata of a field asks for, under keys that start with "lance-encoding:".
typedef struct {
    bool is_plain; // compression=none
    Scheme scheme;
    int level; // of zstd
    bool forbids_split, forbids_runs, wants_full_zip;
    size_t chunk_bytes; // 0 for ours
} Asked;

// A setting of an inner field comes before that of an outer one. One that makes no sense is
// ignored.
Asked settings_of(const FieldPath *path);

// A zeroed one is ready for use.
typedef struct {
    bool prefers_speed;
    bool uses_2_2; // constant pages, compressed dictionaries, and levels as runs
    Asked asked;
    ZSTD_CCtx *context;
} Compressor;

void compressor_free(Compressor *compressor);
// Appends the length of `bytes` and one zstd frame or LZ4 block, which takes at most a GiB. Only
// memory can run out, which fails `out`.
void compressor_append(Compressor *compressor, Scheme scheme, Bytes bytes, Buffer *out);
