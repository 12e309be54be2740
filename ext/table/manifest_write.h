// The one writer of manifest files, for new tables, new versions and SSTables.
#pragma once

#include "table.pb-c.h"
#include "util/buffer.h"

#define OUR_LIBRARY_NAME "sqlite-lance"

typedef struct {
    // The writer adds the time, its own name and the offsets of the sections.
    Pb__Manifest message;
    // More fields of that message, already encoded, such as those of the version before.
    Bytes carried;
    const Pb__IndexSection *indices; // NULL or empty for none
    Bytes transaction;               // encoded; empty for none
    const char *data_version;        // such as "2.2"; NULL where `carried` has the data format
} ManifestContent;

// Appends the whole file to `out`, which is empty.
MUST_USE bool manifest_write(const ManifestContent *content, Buffer *out, Error *error);
