// Joins a view to the connection's cache and to its writer's pending rows.
#include "sqlite/rows/views.h"

bool views_follow_transaction(View *view, const Writer *writer, Error *error) {
    if (view->kind == VIEW_BASE || view->kind == VIEW_FLUSHED)
        return true;
    view_start_transaction(view, writer_pending_revision(writer));
    if (!writer_has_pending_rows(writer))
        return true;
    if (!view->base->wal_schema)
        return fail(error, "%s: MemWAL was turned off during the transaction",
                    writer_store(writer)->uri);
    if (!writer_check_pending_schema(writer, view->base->wal_schema, error))
        return false;
    for (size_t i = 0; i < writer_pending_shard_count(writer); i++) {
        PendingRows rows = writer_pending_rows(writer, i);
        if (rows.batch->row_count && !view_add_transaction(view, rows.shard, rows.batch, error))
            return false;
    }
    return true;
}

bool views_open(Registry *registry, Writer *writer, ViewKind kind, const KeyList *keys, View *view,
                Error *error) {
    return view_open(view, writer_store(writer), NULL, kind, keys,
                     registry_view_cache(registry, writer), error) &&
           views_follow_transaction(view, writer, error);
}

void views_close(Registry *registry, Writer *writer, View *view) {
    if (!view->cache)
        return;
    view_close(view);
    if (!writer_has_pending_rows(writer))
        view_cache_trim(registry_view_cache(registry, writer));
}
