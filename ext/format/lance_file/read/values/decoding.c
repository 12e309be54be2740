// Keeps a scan within its limits, and undoes LZ4 and zstd.
#include "format/lance_file/read/values/decoding.h"

#include "format/compression_ratios.h"

#include <lz4.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    STEPS_BETWEEN_CHECKS = 256,
    STREAM_STEP = 64 * 1024
};

void decoding_free(Decoding *decoding) {
    range_cache_free(&decoding->ranges);
    ZSTD_freeDCtx(decoding->zstd);
    buffer_free(&decoding->plain);
    buffer_free(&decoding->bitmap);
    VECTOR_FREE(&decoding->blobs);
    arena_free(&decoding->blob_names);
}

bool decoding_spend(Decoding *decoding, uint64_t count, size_t size, Error *error) {
    size_t total;
    if (!checked_multiply(count, size, &total) || total > LIMIT_ROW_BYTES - decoding->spent)
        return fail_over_limit(error, "a row would take more than the limit of %zu GiB of memory",
                               LIMIT_ROW_BYTES / GIB);
    decoding->spent += total;
    return true;
}

bool decoding_hold(Decoding *decoding, size_t *account, size_t size, Error *error) {
    decoding->held += size - *account;
    *account = size;
    return decoding->held <= LIMIT_HELD_PIECES_BYTES ||
           fail_over_limit(error,
                           "the open chunks and dictionaries take more than the limit of %zu GiB",
                           LIMIT_HELD_PIECES_BYTES / GIB);
}

bool decoding_step(Decoding *decoding, Error *error) {
    return ++decoding->steps % STEPS_BETWEEN_CHECKS || interrupt_check(decoding->interrupt, error);
}

static bool refuse_piece(Error *error) {
    return fail_over_limit(
        error, "a chunk, a dictionary or a value would take more than the limit of %zu GiB",
        LIMIT_PIECE_BYTES / GIB);
}

bool piece_allocate(Buffer *out, uint64_t count, size_t size, Error *error) {
    size_t total;
    if (!checked_multiply(count, size, &total) || total > LIMIT_PIECE_BYTES)
        return refuse_piece(error);
    buffer_truncate(out, 0);
    return buffer_extend(out, total) || fail_no_memory(error);
}

static bool allocate_claimed(Buffer *out, uint64_t claimed, Bytes content, size_t best_ratio,
                             Error *error) {
    if (claimed > content.size * best_ratio)
        return fail_damaged(error, "%zu compressed bytes cannot hold the %zu that they claim",
                            content.size, (size_t)claimed);
    return piece_allocate(out, claimed, 1, error);
}

static bool decompress_lz4(Bytes stored, Buffer *out, Error *error) {
    Bytes block;
    if (!bytes_slice(stored, 4, stored.size - 4, &block))
        return fail_damaged(error, "an LZ4 buffer is too short to hold its size");
    if (!allocate_claimed(out, load_u32(stored.data), block, LZ4_BEST_RATIO, error))
        return false;
    int size = LZ4_decompress_safe((const char *)block.data, (char *)out->data, (int)block.size,
                                   (int)out->size);
    return size == (int)out->size || fail_damaged(error, "an LZ4 buffer does not decompress");
}

static bool check_zstd(size_t result, Error *error) {
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
        return fail_no_memory(error);
    return !ZSTD_isError(result) ||
           fail_damaged(error, "a zstd buffer does not decompress: %s", ZSTD_getErrorName(result));
}

// Early releases of Lance wrote a frame alone, which does not tell its size.
static bool decompress_frame(ZSTD_DCtx *context, Bytes frame, Buffer *out, Error *error) {
    ZSTD_inBuffer input = {frame.data, frame.size, 0};
    ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
    buffer_truncate(out, 0);
    for (;;) {
        if (out->size > LIMIT_PIECE_BYTES - STREAM_STEP)
            return refuse_piece(error);
        if (!buffer_reserve(out, STREAM_STEP))
            return fail_no_memory(error);
        ZSTD_outBuffer output = {out->data + out->size, STREAM_STEP, 0};
        size_t result = ZSTD_decompressStream(context, &output, &input);
        if (!check_zstd(result, error))
            return false;
        out->size += output.pos;
        if (!result)
            return true;
        if (input.pos == input.size && output.pos < output.size)
            return fail_damaged(error, "a zstd buffer is cut short");
    }
}

static bool starts_frame(Bytes stored, size_t at) {
    return stored.size >= at + 4 && load_u32(stored.data + at) == ZSTD_MAGICNUMBER;
}

static bool decompress_zstd(ZSTD_DCtx *context, Bytes stored, Buffer *out, Error *error) {
    // As a size, those four bytes would be far past the limit.
    if (starts_frame(stored, 0))
        return decompress_frame(context, stored, out, error);
    Bytes frame;
    if (!bytes_slice(stored, 8, stored.size - 8, &frame))
        return fail_damaged(error, "a zstd buffer is too short to hold its size");
    if (!allocate_claimed(out, load_u64(stored.data), frame, ZSTD_BEST_RATIO, error))
        return false;
    size_t size = ZSTD_decompressDCtx(context, out->data, out->size, frame.data, frame.size);
    return check_zstd(size, error) &&
           (size == out->size || fail_damaged(error, "a zstd buffer holds less than it claims"));
}

bool decoding_decompress(Decoding *decoding, Scheme scheme, Bytes stored, Buffer *out,
                         Error *error) {
    if (!stored.size)
        return piece_allocate(out, 0, 0, error);
    if (scheme == SCHEME_LZ4)
        return decompress_lz4(stored, out, error);
    if (!decoding->zstd)
        decoding->zstd = ZSTD_createDCtx();
    return decoding->zstd ? decompress_zstd(decoding->zstd, stored, out, error)
                          : fail_no_memory(error);
}

bool check_known(const ProtobufCMessage *message, const char *what, Error *error) {
    return !message->n_unknown_fields ||
           fail_unsupported(error, "%s number %u is not supported; " REWRITE_ADVICE, what,
                            message->unknown_fields[0].tag);
}
