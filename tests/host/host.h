// What the host programs share. They end the process at any surprise.
#pragma once

#include <sqlite3.h>
#include <stddef.h>
#include <stdint.h>

_Noreturn void host_die(const char *what, const char *detail);

sqlite3 *host_connect(const char *library);
void host_disconnect(sqlite3 *db);

// Runs every statement and returns SQLite's code. `digest`, unless NULL, takes in all the results.
int host_try(sqlite3 *db, const char *sql, uint64_t *digest);
void host_run(sqlite3 *db, const char *sql);

size_t host_open_files(void);
