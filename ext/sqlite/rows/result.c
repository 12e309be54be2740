// Sets the result of xColumn.
#include "sqlite/rows/result.h"

enum {
    SHORT_TEXT_BYTES = 256
};

// SQLite copies text of a given length a second time when a function wants it terminated.
void result_text(sqlite3_context *context, Bytes text) {
    char terminated[SHORT_TEXT_BYTES];
    if (text.size == 0) {
        sqlite3_result_text(context, "", -1, SQLITE_STATIC);
    } else if (text.size < sizeof terminated && !memchr(text.data, 0, text.size)) {
        memcpy(terminated, text.data, text.size);
        terminated[text.size] = 0;
        sqlite3_result_text(context, terminated, -1, SQLITE_TRANSIENT);
    } else {
        sqlite3_result_text64(context, (const char *)text.data, text.size, SQLITE_TRANSIENT,
                              SQLITE_UTF8);
    }
}

void result_value(sqlite3_context *context, const Value *value) {
    switch (value->kind) {
    case VALUE_NULL:
        return;
    case VALUE_INTEGER:
        sqlite3_result_int64(context, value->integer);
        return;
    case VALUE_REAL:
        sqlite3_result_double(context, value->real);
        return;
    case VALUE_TEXT:
        result_text(context, value->bytes);
        return;
    case VALUE_BLOB: // SQLite takes a NULL pointer for a NULL value
        sqlite3_result_blob64(context, value->bytes.size ? (const void *)value->bytes.data : "",
                              value->bytes.size, SQLITE_TRANSIENT);
    }
}
