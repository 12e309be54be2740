// What all the decoders of one scan share: its reads, its account of memory, and decompression.
#pragma once

#include "columnar/column.h"
#include "format/lance_file/container.h"
#include "format/lance_file/read/range_cache.h"

// A blob whose place in a column is set aside, and whose bytes come when the batch is complete.
typedef struct {
    Store *store;
    const char *key;
    Extent range;
    Column *column;
    size_t offset; // in the column's values
} PendingBlob;

// A zeroed one is ready.
typedef struct {
    RangeCache ranges;
    Interrupt interrupt;
    size_t steps;
    size_t spent; // bytes that the batch has been given
    size_t held;  // bytes of the chunks and dictionaries that are open
    struct ZSTD_DCtx_s *zstd;
    Buffer plain;  // scratch for a decompressed buffer
    Buffer bitmap; // and for validity
    VECTOR(PendingBlob) blobs;
    Arena blob_names;
    bool in_deleted_row;
} Decoding;

// A batch ends with the row that takes it past this size.
#define BATCH_BYTES (4 * MIB)

void decoding_free(Decoding *decoding);

// Counts `count` items of `size` bytes before they are added to the batch.
MUST_USE bool decoding_spend(Decoding *decoding, uint64_t count, size_t size, Error *error);
// Records that the holder of `account` now keeps `size` bytes.
MUST_USE bool decoding_hold(Decoding *decoding, size_t *account, size_t size, Error *error);
// For each piece of work of a bounded size, so that one huge row can be interrupted too.
MUST_USE bool decoding_step(Decoding *decoding, Error *error);

// What is left of `room` after what has been spent since `spent_before`.
static inline size_t decoding_room(const Decoding *decoding, size_t spent_before, size_t room) {
    return room - size_min(room, decoding->spent - spent_before);
}

// Empties `out` and gives it room for `count` items of `size` bytes, within LIMIT_PIECE_BYTES.
MUST_USE bool piece_allocate(Buffer *out, uint64_t count, size_t size, Error *error);

// Replaces the content of `out` with what `stored` decompresses to.
MUST_USE bool decoding_decompress(Decoding *decoding, Scheme scheme, Bytes stored, Buffer *out,
                                  Error *error);

// `width` is 1, 2, 4 or 8.
static inline uint64_t load_unsigned(const uint8_t *at, size_t width) {
    return width == 1 ? *at : width == 2 ? load_u16(at) : width == 4 ? load_u32(at) : load_u64(at);
}

#define fail_damaged(error, ...) fail(error, "damaged: " __VA_ARGS__)

// False if a message has a field that we do not know, which is then named as one of `what`.
MUST_USE bool check_known(const ProtobufCMessage *message, const char *what, Error *error);
