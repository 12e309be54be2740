// Undoes the LZ4 frames and zstd of an Arrow batch.
#include "format/arrow/compression.h"

#include <lz4frame.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "format/compression_ratios.h"
#include "util/limits.h"

#define STORED_PLAIN UINT64_MAX

bool packed_buffer_read(Bytes stored, Codec codec, PackedBuffer *packed, Error *error) {
    *packed = (PackedBuffer){CODEC_NONE, stored, stored.size};
    if (codec == CODEC_NONE || !stored.size)
        return true;
    if (stored.size < sizeof(uint64_t))
        return fail(error, "a compressed buffer is too short to hold its size");
    uint64_t size = load_u64(stored.data);
    Bytes content = {stored.data + sizeof size, stored.size - sizeof size};
    if (size == STORED_PLAIN)
        *packed = (PackedBuffer){CODEC_NONE, content, content.size};
    else if (size == 0)
        *packed = (PackedBuffer){CODEC_NONE};
    else if (size <= content.size * (codec == CODEC_LZ4 ? LZ4_BEST_RATIO : ZSTD_BEST_RATIO))
        *packed = (PackedBuffer){codec, content, size};
    else
        return fail(error, "a compressed buffer of %zu bytes cannot hold the %zu that it claims",
                    content.size, (size_t)size);
    return true;
}

static bool check_size(size_t produced, const Buffer *output, Error *error) {
    return produced == output->size ||
           fail(error, "a compressed buffer holds %zu bytes but claims %zu", produced,
                output->size);
}

static bool unpack_zstd(Decompressor *decompressor, Bytes frame, Error *error) {
    if (!decompressor->zstd)
        decompressor->zstd = ZSTD_createDCtx();
    if (!decompressor->zstd)
        return fail_no_memory(error);
    Buffer *output = &decompressor->output;
    size_t result =
        ZSTD_decompressDCtx(decompressor->zstd, output->data, output->size, frame.data, frame.size);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return fail_no_memory(error);
    if (ZSTD_isError(result))
        return fail(error, "a zstd buffer is damaged: %s", ZSTD_getErrorName(result));
    return check_size(result, output, error);
}

static bool unpack_lz4(Decompressor *decompressor, Bytes frame, Error *error) {
    if (!decompressor->lz4 &&
        LZ4F_isError(LZ4F_createDecompressionContext(&decompressor->lz4, LZ4F_VERSION)))
        return fail_no_memory(error);
    LZ4F_resetDecompressionContext(decompressor->lz4);
    Buffer *output = &decompressor->output;
    size_t produced = output->size, consumed = frame.size;
    size_t result =
        LZ4F_decompress(decompressor->lz4, output->data, &produced, frame.data, &consumed, NULL);
    // The library's stable interface tells its errors apart only by name.
    if (LZ4F_isError(result) && strcmp(LZ4F_getErrorName(result), "ERROR_allocation_failed") == 0)
        return fail_no_memory(error);
    if (LZ4F_isError(result))
        return fail(error, "an LZ4 buffer is damaged: %s", LZ4F_getErrorName(result));
    if (result != 0)
        return fail(error, "an LZ4 buffer is cut short, or holds more than it claims");
    return check_size(produced, output, error);
}

bool decompressor_unpack(Decompressor *decompressor, const PackedBuffer *packed, Bytes *plain,
                         Error *error) {
    *plain = packed->content;
    if (packed->codec == CODEC_NONE)
        return true;
    if (packed->plain_size > LIMIT_DECOMPRESSED_BYTES - decompressor->total)
        return fail_over_limit(error, "the buffers decompress to more than the limit of %zu bytes",
                               LIMIT_DECOMPRESSED_BYTES);
    decompressor->total += packed->plain_size;
    buffer_truncate(&decompressor->output, 0);
    if (!buffer_extend(&decompressor->output, packed->plain_size))
        return fail_no_memory(error);
    *plain = buffer_bytes(&decompressor->output);
    return packed->codec == CODEC_LZ4 ? unpack_lz4(decompressor, packed->content, error)
                                      : unpack_zstd(decompressor, packed->content, error);
}

void decompressor_free(Decompressor *decompressor) {
    ZSTD_freeDCtx(decompressor->zstd);
    LZ4F_freeDecompressionContext(decompressor->lz4);
    buffer_free(&decompressor->output);
    *decompressor = (Decompressor){0};
}
