// The buffers of a compressed batch: each is its plain size, then a frame or the plain bytes.
#pragma once

#include "util/buffer.h"

typedef enum {
    CODEC_NONE = -1,
    CODEC_LZ4,
    CODEC_ZSTD,
} Codec;

typedef struct {
    Codec codec; // CODEC_NONE when `content` is plain
    Bytes content;
    size_t plain_size;
} PackedBuffer;

// Refuses a size that no frame of that length could expand to.
MUST_USE bool packed_buffer_read(Bytes stored, Codec codec, PackedBuffer *packed, Error *error);

// Serves one stream or file. A zeroed one is ready.
typedef struct {
    struct ZSTD_DCtx_s *zstd;
    struct LZ4F_dctx_s *lz4;
    Buffer output;
    size_t total; // the bytes produced so far
} Decompressor;

// `plain` lasts until the next call.
MUST_USE bool decompressor_unpack(Decompressor *decompressor, const PackedBuffer *packed,
                                  Bytes *plain, Error *error);
void decompressor_free(Decompressor *decompressor);
