// New files on their way to a store. A disk takes a file in pieces, so that it works while the rest
// is encoded, and no file is whole in memory.
#pragma once

#include "table/write/new_files.h"

typedef struct {
    const char *key;
    Rope content;
    bool is_last;
} FilePiece;

typedef VECTOR(FilePiece) FilePieces;

// Whether so many bytes of a file are worth sending ahead of the rest.
bool file_pieces_wanted(const Store *store, size_t bytes);

// Takes the content, and leaves it empty. The key must outlive the piece.
MUST_USE bool file_pieces_add(FilePieces *pieces, const char *key, Rope *content, bool is_last,
                              Error *error);
// Leaves them empty. `open` carries a file from one call to the next, and the file is durable once
// its last piece is sent.
MUST_USE bool file_pieces_send(FilePieces *pieces, HeadStart *open, Store *store, NewFiles *files,
                               Error *error);

void file_pieces_free(FilePieces *pieces);
