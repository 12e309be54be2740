// Reads one WAL entry as a replay would, and gives its failure a code.
#include "doctor/checks/checks.h"

const Field *find_column_for_lance(const Schema *schema) {
    for (size_t i = 0; i < schema->field_count; i++)
        if (field_find_unsupported(&schema->fields[i]))
            return &schema->fields[i];
    return NULL;
}

static bool read_values(ReplayCheck *check, Bytes bytes, WalEntry *entry, Error *error) {
    if (!check->base || check->is_over_limit)
        return wal_entry_read(bytes, WAL_HEADER, NULL, NULL, entry, error);
    const Schema *schema = &check->base->wal_schema->stored;
    MemTable rows = {.byte_count = check->bytes};
    bool ok = wal_entry_read_rows(bytes, instant_now(), &check->base->snapshot->manifest, schema,
                                  &rows, entry, error);
    check->bytes = rows.byte_count + memtable_batch_count(&rows) * memtable_batch_overhead(schema);
    memtable_reset(&rows, 0);
    return ok;
}

bool replay_check_entry(ReplayCheck *check, Bytes bytes, WalEntry *entry, Code *code,
                        Error *error) {
    if (!read_values(check, bytes, entry, error)) {
        bool is_limit = error->kind == ERROR_OVER_LIMIT && entry->has_epoch;
        check->is_over_limit |= is_limit;
        *code = is_limit ? CODE_WAL_OVER_LIMIT : CODE_WAL_ENTRY_UNREADABLE;
        return false;
    }
    *code = CODE_WAL_BATCH_EMPTY;
    if (entry->has_empty_batch)
        return fail(error, "the entry has a batch without rows, which Lance cannot replay");
    if (check->needs_lance || !entry->row_count)
        return true;
    const Field *column =
        check->base ? find_column_for_lance(&check->base->snapshot->schema) : NULL;
    *code = CODE_WAL_NEEDS_LANCE;
    check->needs_lance = column || entry->is_tied_to_blobs;
    if (column)
        return fail(error, "only Lance can flush the unflushed values of column \"%s\" (%s)",
                    column->name, column->logical_type);
    return !entry->is_tied_to_blobs ||
           fail(error, "the entry is tied to blob files, so only Lance can flush it");
}
