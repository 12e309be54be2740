// Restore, which makes the content of an earlier version the newest.
#include "table/commit/used_ids.h"

#include <inttypes.h>

// Lance never clears these once a table has them: mixed data file versions and tagged reuse.
#define STICKY_FLAGS (FLAG_BIT(8) | FLAG_BIT(10))

// Row addresses would take the place of row ids that have been given out.
static bool check_row_ids(const NextVersion *next, const Snapshot *target, Error *error) {
    return !(next->message.reader_flags & ~target->manifest.message->reader_flags &
             FLAG_STABLE_ROW_IDS) ||
           fail(error, "%s: version %" PRIu64 " is from before the table had stable row ids",
                target->store->uri, snapshot_version(target));
}

static bool take_content(NextVersion *next, Snapshot *target, Error *error) {
    NextVersion then;
    Pb__Manifest *message = &next->message;
    bool ok = next_version_start(&then, target, error);
    next->source = &target->manifest;
    next->next_fragment_id = size_max(next->next_fragment_id, then.next_fragment_id);
    message->next_row_id = size_max(message->next_row_id, then.message.next_row_id);
    message->reader_flags = (message->reader_flags & STICKY_FLAGS) | then.message.reader_flags;
    message->writer_flags = (message->writer_flags & STICKY_FLAGS) | then.message.writer_flags;
    next->indices.count = 0;
    for (size_t i = 0; ok && i < then.indices.count; i++)
        ok = VECTOR_APPEND(&next->indices, then.indices.items[i]) || fail_no_memory(error);
    next_version_free(&then);
    return ok;
}

static bool carry_field_ids(NextVersion *next, Snapshot *target, Error *error) {
    UsedIds now = {-1}, then = {-1};
    return used_ids_add_version(&now, next->base, error) &&
           used_ids_add_version(&then, target, error) &&
           (now.highest <= then.highest || used_ids_record(&now, next, error));
}

bool next_version_as_restore(NextVersion *next, Snapshot *target, Error *error) {
    if (!check_row_ids(next, target, error) || !take_content(next, target, error) ||
        !carry_field_ids(next, target, error))
        return false;
    Pb__Restore *restore = NEXT_VERSION_OPERATION(next, restore, error);
    if (!restore)
        return false;
    restore->has_version = true;
    restore->version = snapshot_version(target);
    return true;
}
