#include "host.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

void host_die(const char *what, const char *detail) {
    fprintf(stderr, "%s: %s\n", what, detail);
    _Exit(1);
}

sqlite3 *host_connect(const char *library) {
    sqlite3 *db;
    char *message = NULL;
    if (sqlite3_open(":memory:", &db) != SQLITE_OK ||
        sqlite3_enable_load_extension(db, 1) != SQLITE_OK ||
        sqlite3_load_extension(db, library, NULL, &message) != SQLITE_OK)
        host_die(library, message ? message : "cannot connect");
    return db;
}

void host_disconnect(sqlite3 *db) {
    if (sqlite3_close(db) != SQLITE_OK)
        host_die("close", sqlite3_errmsg(db));
}

static int take_in_row(void *digest, int count, char **values, char **names) {
    (void)names;
    uint64_t *hash = digest;
    for (int i = 0; i < count; i++) {
        for (const char *at = values[i] ? values[i] : "\1"; *at; at++)
            *hash = *hash * 31 + (uint8_t)*at;
        *hash = *hash * 31 + 1;
    }
    return 0;
}

int host_try(sqlite3 *db, const char *sql, uint64_t *digest) {
    return sqlite3_exec(db, sql, digest ? take_in_row : NULL, digest, NULL);
}

void host_run(sqlite3 *db, const char *sql) {
    if (host_try(db, sql, NULL) != SQLITE_OK)
        host_die(sql, sqlite3_errmsg(db));
}

size_t host_open_files(void) {
    size_t count = 0;
    for (int file = 0; file < 256; file++)
        count += fcntl(file, F_GETFD) != -1;
    return count;
}
