// Reads the values that SQLite gives, and moves those of a plain row straight into the writer.
#include "sqlite/rows/input.h"

#include "columnar/value/direct.h"

// It sets only the members that the kind has, since this runs for each value of an INSERT.
static inline bool read_value(sqlite3_value *source, int type, Value *value) {
    if (type == SQLITE_NULL) {
        value->kind = VALUE_NULL;
    } else if (type == SQLITE_INTEGER) {
        value->kind = VALUE_INTEGER;
        value->integer = sqlite3_value_int64(source);
    } else if (type == SQLITE_FLOAT) {
        value->kind = VALUE_REAL;
        value->real = sqlite3_value_double(source);
    } else if (type == SQLITE_TEXT) {
        value->kind = VALUE_TEXT;
        value->bytes.data = sqlite3_value_text(source);
        value->bytes.size = (size_t)sqlite3_value_bytes(source);
        return value->bytes.data != NULL;
    } else {
        value->kind = VALUE_BLOB;
        // Asked first, since a zeroblob that cannot be expanded turns into NULL.
        value->bytes.size = (size_t)sqlite3_value_bytes(source);
        value->bytes.data = sqlite3_value_blob(source);
        return value->bytes.data || value->bytes.size == 0;
    }
    return true;
}

bool input_read_value(sqlite3_value *source, Value *value) {
    return read_value(source, sqlite3_value_type(source), value);
}

bool input_read_row(sqlite3_value **sources, size_t count, Value *row, Error *error) {
    for (size_t i = 0; i < count; i++)
        if (!read_value(sources[i], sqlite3_value_type(sources[i]), &row[i]))
            return fail_no_memory(error);
    return true;
}

bool input_check_list_end(int code, Error *error) {
    if (code == SQLITE_NOMEM)
        return fail_no_memory(error);
    return code == SQLITE_OK || code == SQLITE_DONE ||
           fail(error, "cannot read the values of IN: %s", sqlite3_errstr(code));
}

// Each call has a constant kind, so the value goes into its column without touching other memory.
static ALWAYS_INLINE size_t append_direct(Column *column, sqlite3_value *source, int type) {
    if (type == SQLITE_INTEGER)
        return value_append_direct(column,
                                   &(Value){VALUE_INTEGER, .integer = sqlite3_value_int64(source)});
    if (type == SQLITE_FLOAT)
        return value_append_direct(column,
                                   &(Value){VALUE_REAL, .real = sqlite3_value_double(source)});
    const uint8_t *data = type == SQLITE_TEXT ? sqlite3_value_text(source) : NULL;
    if (!data)
        return 0;
    Bytes text = {data, (size_t)sqlite3_value_bytes(source)};
    return value_append_direct(column, &(Value){VALUE_TEXT, .bytes = text});
}

__attribute__((noinline)) static bool convert(Writer *writer, size_t index, sqlite3_value *source,
                                              int type, Error *error) {
    Value value;
    return read_value(source, type, &value) ? writer_convert_plain(writer, index, &value, error)
                                            : fail_no_memory(error);
}

bool input_insert_plain(Writer *writer, Column *columns, sqlite3_value **sources, size_t count,
                        Error *error) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        int type = sqlite3_value_type(sources[i]);
        size_t added = append_direct(&columns[i], sources[i], type);
        if (!added && !convert(writer, i, sources[i], type, error))
            return writer_close_plain(writer, false, bytes, error);
        bytes += added;
    }
    return writer_close_plain(writer, true, bytes, error);
}
