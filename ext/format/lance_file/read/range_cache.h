// The byte ranges that a scan has read from its files, within a budget.
//
// Where requests are slow, a batch is first decoded with `deferring` set. A range that is not at
// hand is then noted and its view fails. The caller goes on to its other columns and rows, fetches
// all that was noted in one batch of requests, and decodes again. So no decoder plans its reads.
#pragma once

#include "format/lance_file/read/metadata.h"
#include "util/vector.h"

typedef struct {
    const LanceFile *file;
    Extent range;
    Buffer data;
    uint64_t last_use;
} CachedRange;

// A zeroed one is empty.
typedef struct {
    VECTOR(CachedRange) held;
    size_t held_bytes;
    uint64_t uses;
    size_t budget;
    size_t read_ahead;
    size_t longest_read;

    KeptFile kept; // opening costs more than a short read
    const LanceFile *kept_for;

    bool deferring;
    bool deferred; // the last failure was only that; whoever tests it clears it
    VECTOR(CachedRange) noted;
    size_t noted_bytes;
} RangeCache;

// Sets the budget for reading `columns` columns, and how far each reads past what it needs.
void range_cache_plan(RangeCache *cache, const StoreTraits *traits, size_t columns,
                      size_t read_ahead);
// Call after each batch, so that no file stays open between calls.
void range_cache_rest(RangeCache *cache);
void range_cache_free(RangeCache *cache);

// The part of a page's buffer at `part`, valid until the next call. A read goes on towards
// `wanted_end`, a place in that buffer, and never past the buffer.
MUST_USE bool range_cache_view(RangeCache *cache, const LanceFile *file, Extent buffer, Extent part,
                               uint64_t wanted_end, Bytes *view, Error *error);

MUST_USE static inline bool range_cache_view_all(RangeCache *cache, const LanceFile *file,
                                                 Extent buffer, Bytes *view, Error *error) {
    return range_cache_view(cache, file, buffer, (Extent){0, buffer.size}, 0, view, error);
}

// Notes a range that will be viewed next, so that it comes with the same batch of requests.
void range_cache_expect(RangeCache *cache, const LanceFile *file, Extent range);

// Reads what was noted. Its errors name the file.
MUST_USE bool range_cache_fetch(RangeCache *cache, Error *error);
