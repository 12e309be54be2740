// Opens an earlier version with its transaction. A repair does without one that it cannot read.
#include "upkeep/repair/plan.h"

#include "table/manifest_write.h"
#include "util/message.h"

static bool read_transaction(PastVersion *past, Error *error) {
    Manifest *manifest = &past->snapshot->manifest;
    StoredTransaction stored = {0};
    Bytes view;
    bool ok = manifest_transaction(manifest, &stored, error);
    if (ok && stored.operation) {
        uint64_t size = stored.whole.end - stored.whole.start;
        ok = window_view(stored.file, stored.whole.start, size, &view, error);
        view.size = size;
        past->transaction =
            ok ? message_decode(&pb__transaction__descriptor, view, &manifest->memory, error)
               : NULL;
        ok = past->transaction != NULL;
    }
    past->operation = ok ? stored.operation : 0;
    window_close(&stored.own_file);
    return ok;
}

bool past_version_open(RepairPlan *plan, uint64_t number, PastVersion *past, Error *error) {
    *past = (PastVersion){0};
    if (!snapshot_open_version(plan->store, number, TABLE_READ, &past->snapshot, error))
        return !error_ends_query(error);
    const Pb__WriterVersion *writer = past->snapshot->manifest.message->writer_version;
    past->is_ours = writer && strcmp(writer->library, OUR_LIBRARY_NAME) == 0;
    return read_transaction(past, error) || !error_ends_query(error);
}
