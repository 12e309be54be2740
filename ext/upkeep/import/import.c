// Runs the transaction of an import, and words the errors of its rows.
#include "upkeep/import/parts.h"

#include "columnar/value/parts.h"
#include "memwal/session/changes.h"
#include "memwal/session/ordinary.h"
#include "table/commit/commit.h"
#include "upkeep/create/columns.h"

enum {
    LONGEST_SPACED_NAME = 256
};

size_t import_find_column(const Import *import, Bytes name) {
    const Field *field = column_named(import->table, name);
    uint8_t joined[LONGEST_SPACED_NAME];
    if (!field && name.size <= sizeof joined) {
        for (size_t i = 0; i < name.size; i++)
            joined[i] = name.data[i] == ' ' ? '_' : name.data[i];
        field = column_named(import->table, (Bytes){joined, name.size});
    }
    return field ? (size_t)(field - import->table->fields) : SIZE_MAX;
}

static void describe_taken_key(const Import *import, Error *error) {
    const Schema *table = import->table;
    char room[VALUE_SHOWN_SIZE];
    fail(error, "the key");
    for (size_t i = 0; i < table->key_count; i++)
        fail(error, "%s%s %s", error->message, i ? "," : "",
             value_show(&import->values[key_position(table, i)], room));
    fail(error,
         "%s has a row already, in the table or on an earlier line. To replace it, add "
         "'replace=true'",
         error->message);
}

bool import_row(Import *import, uint64_t line, Error *error) {
    if (changes_insert(import->session, import->values, import->replaces, error)) {
        import->rows++;
        return true;
    }
    if (error->kind == ERROR_KEY_TAKEN)
        describe_taken_key(import, error);
    else if (error->kind == ERROR_NULL_REFUSED)
        fail(error, "column \"%s\" needs a value", error->message);
    return lines_point_at(&import->lines, line, error);
}

static bool insert_rows(Import *import, Error *error) {
    Lines *lines = &import->lines;
    import->values =
        ARENA_ARRAY(&import->memory, Value, import->table->field_count + ROW_HIDDEN_COUNT);
    if (!import->values)
        return fail_no_memory(error);
    while (lines->line.size && !without_spaces(lines->line).size)
        if (!lines_next(lines, error))
            return false;
    if (!lines->line.size)
        return fail(error, "%s: the file is empty", lines->uri.shown);
    return (without_spaces(lines->line).data[0] == '{' ? import_json_lines : import_csv)(import,
                                                                                         error);
}

// The caller releases `*table`, whose schema the rows are to have.
static bool begin(Session *session, const ImportRequest *request, Snapshot **table, Error *error) {
    Reading *reading = session_read(session, VIEW_MERGED, NULL, error);
    if (!reading)
        return false;
    *table = snapshot_retain(reading->view.base->snapshot);
    if (!(*table)->mem_wal)
        return commit_check(&(*table)->manifest, request->no_catalog, error) &&
               ordinary_begin(session, reading, &(*table)->schema, &request->options, error);
    return writer_begin(session->writer, reading->view.base->wal_schema, &request->options, error);
}

static bool finish(Session *session, Error *error) {
    bool wrote = false, appends = writer_has_pending_rows(session->writer);
    if (!session_lock_for_commit(session, error) || !session_commit(session, &wrote, error))
        return fail_within(error, wrote ? "the commit failed, but its rows may have been written"
                                        : "the commit failed and wrote no rows");
    if (appends)
        writer_flush_after_commit(session->writer);
    return true;
}

bool import_file(Session *session, const ImportRequest *request, uint64_t *rows, Error *error) {
    Import import = {session, .replaces = request->replaces};
    Snapshot *table = NULL;
    bool ok =
        lines_open(&import.lines, request->path, writer_store(session->writer)->interrupt, error) &&
        begin(session, request, &table, error);
    if (ok)
        import.table = &table->schema;
    ok = ok && insert_rows(&import, error) && finish(session, error);
    *rows = import.rows;
    session_end_transaction(session);
    snapshot_release(table);
    lines_close(&import.lines);
    arena_free(&import.memory);
    return ok;
}
