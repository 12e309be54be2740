// Adds up the sizes of a version's files.
#include "table/size.h"

#include "table/bases.h"
#include "table/references.h"

typedef struct {
    const Manifest *manifest;
    Bases bases;
    Arena keys;
    Count total;
} FileSum;

static bool ask_storage(FileSum *sum, const Reference *reference, Error *error) {
    StoredFile file;
    arena_reset(&sum->keys);
    if (!bases_locate(&sum->bases, sum->manifest, reference->place, &sum->keys, &file, error))
        return false;
    StoreRequest request = {reference->index ? STORE_LIST : STORE_STAT, file.key, .recursive = true,
                            .details = true};
    bool ok = store_run_all(file.store, &request, 1, error);
    count_add(&sum->total, (Count){request.info.size});
    for (size_t i = 0; i < request.listing.count; i++)
        count_add(&sum->total, (Count){request.listing.entries[i].info.size});
    sum->total.unknown |= reference->index && !request.listing.count;
    store_request_free(&request);
    return ok;
}

static bool add_file(void *context, const Reference *reference, Error *error) {
    FileSum *sum = context;
    bool is_unrecorded = reference->kind == REFERENCE_INDEX_DIRECTORY
                             ? !reference->may_be_absent
                             : reference->kind == REFERENCE_DATA && !reference->size;
    count_add(&sum->total, (Count){reference->size});
    if (!is_unrecorded || sum->total.unknown || ask_storage(sum, reference, error))
        return true;
    sum->total.unknown = true;
    return !error_ends_query(error);
}

bool version_bytes(Manifest *manifest, Count *bytes, Error *error) {
    FileSum sum = {manifest};
    bool ok = references_walk(manifest, add_file, &sum, error);
    *bytes = sum.total;
    bases_free(&sum.bases);
    arena_free(&sum.keys);
    return ok;
}
