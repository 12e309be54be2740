// Inserts the rows of a CSV, TSV or JSON Lines file, as one transaction.
#pragma once

#include "memwal/session/session.h"

typedef struct {
    const char *path; // a path or a uri, as a table's
    bool replaces;    // as INSERT OR REPLACE
    bool no_catalog;  // as for commit_check
    WriterOptions options;
} ImportRequest;

// The session has no transaction, before or after. An error in the file names its line.
MUST_USE bool import_file(Session *session, const ImportRequest *request, uint64_t *rows,
                          Error *error);
