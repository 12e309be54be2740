// Compares deleted rows, in a file or inline, with what their manifest says of them.
#include "doctor/checks/checks.h"

#include "format/deletion_file.h"
#include "util/message.h"

#include <stdio.h>

// `subject` says where `content` is from.
static bool check_content(Findings *findings, const char *path, const char *subject,
                          RecordedDeletions recorded, Bytes content, Error *error) {
    DeletedRows deleted;
    DeletionFileType type = recorded.is_bitmap ? DELETION_FILE_ROARING : DELETION_FILE_ARROW;
    if (!deletion_file_read(type, content, &deleted, error))
        return !error_ends_query(error) &&
               report(error, findings, CODE_DELETION_FILE_UNREADABLE, path, "%s is damaged: %s",
                      subject, error->message);
    if (recorded.deleted_rows && recorded.deleted_rows != deleted.count)
        return report(error, findings, CODE_DELETION_COUNT_WRONG, path,
                      "%s deletes %" PRIu64 " rows, but the manifest records %" PRIu64, subject,
                      deleted.count, recorded.deleted_rows);
    return !recorded.physical_rows || deleted.highest < recorded.physical_rows ||
           report(error, findings, CODE_DELETION_COUNT_WRONG, path,
                  "%s deletes the row at offset %" PRIu32 ", but its fragment has %" PRIu64 " rows",
                  subject, deleted.highest, recorded.physical_rows);
}

bool check_inline_deletions(Findings *findings, const Manifest *manifest,
                            const Pb__Fragment *fragment, Error *error) {
    const Pb__DeletionFile *file = fragment->deletion_file;
    if (!file || !file->has_inline_bitmap)
        return true;
    char subject[80];
    snprintf(subject, sizeof subject, "the inline bitmap of fragment %" PRIu64, fragment->id);
    return check_content(findings, manifest->key, subject,
                         (RecordedDeletions){true, file->deleted_rows, fragment->physical_rows},
                         message_bytes(file->inline_bitmap), error);
}

static bool check_file(void *findings, Node *file, size_t index, StoreRequest *request,
                       Error *error) {
    (void)index;
    if (request->error.kind == ERROR_NONE)
        return check_content(findings, file->path, "the file", *file->recorded_deletions,
                             buffer_bytes(&request->data), error);
    return request->error.kind == ERROR_ABSENT ||
           report(error, findings, CODE_DELETION_FILE_UNREADABLE, file->path, "%s",
                  request->error.message);
}

bool check_deletion_files(Findings *findings, const Census *census, Error *error) {
    Nodes files = {0};
    bool ok = true;
    // Missing and empty files have been reported.
    for (size_t i = 0; ok && i < census->tree.nodes.count; i++) {
        Node *node = census->tree.nodes.items[i];
        ok = !node->recorded_deletions || !node->present || !node->info.size ||
             node_push(&files, node, error);
    }
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_DELETION_FILE_BYTES};
    ok = ok && nodes_request_each(&files, &shape, check_file, findings, error);
    VECTOR_FREE(&files);
    return ok;
}
