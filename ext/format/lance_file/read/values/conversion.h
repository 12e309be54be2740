// Columns whose pages hold something other than their values: JSONB, or descriptions of blobs.
#pragma once

#include "format/lance_file/read/blob_finder.h"
#include "format/lance_file/read/values/decoding.h"

// What a page holds.
extern const Field JSONB_FIELD;
extern const Field BLOB_RANGE_FIELD;  // a position and a size in the data file
extern const Field BLOB_OBJECT_FIELD; // the same in any object, with its kind and its name

enum {
    CONVERSION_STEP = 256 // values to decode before they are converted
};

typedef struct {
    const LanceFile *file;
    BlobFinder finder;
    Column stored; // of one of the fields above; its field is NULL where nothing is converted
} Conversion;

// For each page. `stored` may be NULL.
MUST_USE bool conversion_set(Conversion *conversion, const Field *stored, Error *error);

// Appends what the slots of `stored` stand for, within `room` as in append.h, and empties it. Blobs
// get their place in the column, and their bytes from conversion_fetch_blobs.
MUST_USE bool conversion_append(Decoding *decoding, Conversion *conversion, size_t room,
                                Column *out, size_t *done, Error *error);

// Forgets the pending blobs from number `first` on that were cut off their columns. It must come
// before anything else is appended there.
void conversion_drop_cut_blobs(Decoding *decoding, size_t first);
// Fills in the pending blobs.
MUST_USE bool conversion_fetch_blobs(Decoding *decoding, Error *error);
