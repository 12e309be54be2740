// A manifest's fragments, one at a time and without allocation.
#pragma once

#include "table/manifest.h"

// A number that old manifests may not record.
typedef struct {
    uint64_t value;
    bool unknown;
} Count;

typedef struct {
    uint64_t id;
    Count physical_rows;
    Count deleted_rows;
    uint64_t data_files; // overlays included
    Count data_bytes;
    Bytes deletion_file; // its message, with NULL data if there is none
    Bytes encoded;
} Fragment;

// Zeroed, it is before the first fragment.
typedef struct {
    uint64_t offset;
} FragmentPosition;

// The fragment's Bytes last until the manifest is next read in any way.
MUST_USE bool fragments_next(Manifest *manifest, FragmentPosition *position, Fragment *fragment,
                             bool *found, Error *error);

// The whole message, with its file names, or NULL.
MUST_USE Pb__Fragment *fragment_decode(const Manifest *manifest, const Fragment *fragment,
                                       Arena *arena, Error *error);

// Gives each fragment whole, valid until the visitor returns. It checks the store's interrupt.
typedef bool FragmentVisitor(void *context, const Pb__Fragment *fragment, Error *error);
MUST_USE bool fragments_visit(Manifest *manifest, FragmentVisitor *visit, void *context,
                              Error *error);

// The same, but a fragment for which `skip`, if not NULL, is true is not decoded. The summary that
// it gets says nothing of data files.
typedef bool FragmentFilter(void *context, const Fragment *fragment);
MUST_USE bool fragments_visit_unless(Manifest *manifest, FragmentFilter *skip,
                                     FragmentVisitor *visit, void *context, Error *error);

// Releases that did not yet record their name could write wrong counts of physical rows, so Lance
// does not trust theirs. A Fragment has such a count as unknown.
static inline bool manifest_counts_rows(const Manifest *manifest) {
    return manifest->message->writer_version != NULL;
}

// Whether it has one of the formats 2.0 to 2.2. The first releases of 2.0 called it 0.3.
static inline bool data_file_is_decodable(const Pb__DataFile *file) {
    return file->major_version == 2 ? file->minor_version <= 2
                                    : file->major_version == 0 && file->minor_version == 3;
}

Count fragment_live_rows(const Fragment *fragment);

// A sum is unknown if a part is, or if it overflows.
static inline void count_add(Count *sum, Count part) {
    sum->unknown |= !checked_add(sum->value, part.value, &sum->value) || part.unknown;
}

typedef struct {
    Count physical_rows;
    Count live_rows;
    Count deleted_rows;
    Count data_bytes;
} FragmentTotals;

MUST_USE bool fragments_total(Manifest *manifest, FragmentTotals *totals, Error *error);
// Faster, because it steps over the data files and leaves `data_bytes` unknown.
MUST_USE bool fragments_total_rows(Manifest *manifest, FragmentTotals *totals, Error *error);
