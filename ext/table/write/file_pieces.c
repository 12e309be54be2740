// Queues the pieces of files, and writes them in their order.
#include "table/write/file_pieces.h"

#include "util/limits.h"

#define SMALLEST_PIECE_BYTES (4 * MIB) // each costs a sync

bool file_pieces_wanted(const Store *store, size_t bytes) {
    return store->start && bytes >= SMALLEST_PIECE_BYTES;
}

bool file_pieces_add(FilePieces *pieces, const char *key, Rope *content, bool is_last,
                     Error *error) {
    if (!rope_check(content, error))
        return false;
    if (!VECTOR_APPEND(pieces, ((FilePiece){key, *content, is_last})))
        return fail_no_memory(error);
    *content = (Rope){0};
    return true;
}

static bool send_piece(const FilePiece *piece, HeadStart *open, Store *store, NewFiles *files,
                       Error *error) {
    if (!open->close && !new_files_note(files, piece->key, error))
        return false;
    StoreRequest request = {STORE_WRITE, piece->key, .content = &piece->content,
                            .head_start = *open};
    bool ok = store_start(store, &request, error) &&
              (!piece->is_last || store_run_all(store, &request, 1, error));
    *open = request.head_start;
    return ok;
}

bool file_pieces_send(FilePieces *pieces, HeadStart *open, Store *store, NewFiles *files,
                      Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < pieces->count; i++)
        ok = send_piece(&pieces->items[i], open, store, files, error);
    file_pieces_free(pieces);
    return ok;
}

void file_pieces_free(FilePieces *pieces) {
    for (size_t i = 0; i < pieces->count; i++)
        rope_free(&pieces->items[i].content);
    VECTOR_FREE(pieces);
}
