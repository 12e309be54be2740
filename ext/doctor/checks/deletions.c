// Compares the content of deletion files with what their manifests say.
#include "doctor/look.h"

#include "format/deletion_file.h"

// A count of 0 was not recorded.
typedef struct {
    Node *file;
    DeletionFileType type;
    uint64_t deleted_rows;
    uint64_t physical_rows;
} Claim;

bool expect_deletions(Look *look, Node *file, const Pb__Fragment *fragment,
                      const Pb__Manifest *manifest, Error *error) {
    // Lance does not trust the row counts of releases that did not yet record their name.
    Claim claim = {file, (DeletionFileType)fragment->deletion_file->file_type,
                   fragment->deletion_file->deleted_rows,
                   manifest->writer_version ? fragment->physical_rows : 0};
    buffer_append(&look->deletion_claims, &claim, sizeof claim);
    return buffer_check(&look->deletion_claims, error);
}

static bool check_file(void *context, size_t index, StoreRequest *request, Error *error) {
    Look *look = context;
    const Claim *claim = &BUFFER_ITEMS(&look->deletion_claims, Claim)[index];
    const char *path = claim->file->path;
    DeletedRows deleted;
    if (request->error.kind != ERROR_NONE)
        return request->error.kind == ERROR_ABSENT ||
               report(error, look, CODE_DELETION_FILE_UNREADABLE, path, "%s",
                      request->error.message);
    if (!deletion_file_read(claim->type, buffer_bytes(&request->data), &deleted, error))
        return report_error(look, CODE_DELETION_FILE_UNREADABLE, path, error);
    if (claim->deleted_rows && claim->deleted_rows != deleted.count)
        return report(error, look, CODE_DELETION_COUNT_WRONG, path,
                      "the file deletes %" PRIu64 " rows, but the manifest records %" PRIu64,
                      deleted.count, claim->deleted_rows);
    return !claim->physical_rows || deleted.highest < claim->physical_rows ||
           report(error, look, CODE_DELETION_COUNT_WRONG, path,
                  "the file deletes the row at offset %" PRIu32 ", but its fragment has %" PRIu64
                  " rows",
                  deleted.highest, claim->physical_rows);
}

bool check_deletions(Look *look, Error *error) {
    Claim *claims = BUFFER_ITEMS(&look->deletion_claims, Claim);
    Buffer files = {0};
    bool ok = true;
    // Missing and empty files have been reported.
    for (size_t i = 0; ok && i < BUFFER_COUNT(&look->deletion_claims, Claim); i++) {
        if (claims[i].file->present && claims[i].file->info.size) {
            claims[node_count(&files)] = claims[i];
            ok = node_push(&files, claims[i].file, error);
        }
    }
    StoreRequest shape = {.operation = STORE_READ, .limit = LIMIT_DELETION_FILE_BYTES};
    ok = ok && fetch_each(&files, &shape, check_file, look, error);
    buffer_free(&files);
    return ok;
}
