// Hands each collation of columnar/value/ to SQLite.
#include "sqlite/host.h"

#include "columnar/value/collation.h"

static int compare(void *context, int left_size, const void *left, int right_size,
                   const void *right) {
    const Collation *collation = context;
    return collation->compare(collation, (Bytes){left, (size_t)left_size},
                              (Bytes){right, (size_t)right_size});
}

int collations_register(sqlite3 *db) {
    int code = SQLITE_OK;
    for (const Collation *collation = collations; collation->name && code == SQLITE_OK; collation++)
        code =
            sqlite3_create_collation(db, collation->name, SQLITE_UTF8, (void *)collation, compare);
    return code;
}
