// The open data files of one fragment, and the way from their rows to blobs that lie elsewhere.
#pragma once

#include "format/lance_file/read/rows.h"
#include "table/bases.h"

// It must not move while it is open.
typedef struct {
    VECTOR(FileFields) files; // their ids and columns are borrowed from the fragment
    Bases bases;
    // Only what is needed to find files, so that the real manifest may be closed.
    Manifest manifest;
    Pb__Manifest message;
    Arena memory;
} FragmentFiles;

// Opens those that have a column of a wanted field, and the first in any case if `at_least_one`.
// The caller closes `files`, which starts zeroed, whatever the outcome.
MUST_USE bool fragment_files_open(const Manifest *manifest, const Pb__Fragment *fragment,
                                  const Schema *schema, const bool *wanted, bool at_least_one,
                                  FragmentFiles *files, Error *error);
void fragment_files_close(FragmentFiles *files);
