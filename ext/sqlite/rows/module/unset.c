// SQLite marks the values that are not set, except in an UPDATE FROM before 3.42. There a value
// counts as not set if it is the one that SQLite was given.
#include "sqlite/rows/module/unset.h"

static bool is_utf16(sqlite3 *db) {
    sqlite3_stmt *pragma = NULL;
    bool found = sqlite3_prepare_v2(db, "PRAGMA encoding", -1, &pragma, NULL) == SQLITE_OK &&
                 sqlite3_step(pragma) == SQLITE_ROW;
    const char *name = found ? (const char *)sqlite3_column_text(pragma, 0) : NULL;
    bool is_wide = name && strcmp(name, "UTF-8") != 0;
    sqlite3_finalize(pragma);
    return is_wide;
}

// On their way to UTF-16, SQLite turns U+FFFE and U+FFFF into U+FFFD.
static bool differs_by_replacements(Bytes shown, Bytes given) {
    static const uint8_t replacement[] = {0xef, 0xbf, 0xbd};
    for (size_t i = 0; i < shown.size; i++)
        if (shown.data[i] != given.data[i] &&
            (i < 2 || shown.data[i] < replacement[2] ||
             memcmp(given.data + i - 2, replacement, sizeof replacement) != 0))
            return false;
    return true;
}

static bool is_as_shown(sqlite3 *db, const Value *shown, const Value *given) {
    if (shown->kind != given->kind || shown->kind == VALUE_NULL)
        return shown->kind == given->kind;
    if (shown->kind == VALUE_INTEGER || shown->kind == VALUE_REAL)
        return shown->integer == given->integer;
    return bytes_equal(shown->bytes, given->bytes) ||
           (shown->kind == VALUE_TEXT && shown->bytes.size == given->bytes.size &&
            differs_by_replacements(shown->bytes, given->bytes) && is_utf16(db));
}

bool unset_find_columns(LanceTable *table, sqlite3_value **sources, KeptValues old, Error *error) {
    size_t count = table->table.columns.field_count;
    bool is_marked = false;
    for (size_t i = 0; i < count + HIDDEN_COUNT; i++)
        is_marked |= table->kept[i] = sqlite3_value_nochange(sources[i]);
    Buffer scratch = {0};
    bool ok = true;
    for (size_t i = 0; ok && !is_marked && i < count; i++) {
        Value shown;
        ok = value_read(&old.batch->columns[i], old.row, &scratch, &shown, error);
        table->kept[i] = ok && is_as_shown(table->table.registry->db, &shown, &table->values[i]);
    }
    buffer_free(&scratch);
    return ok;
}
