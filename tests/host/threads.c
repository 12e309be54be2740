// threads LIBRARY URI QUERIES
//
// Eight threads open and close connections, run QUERIES, and write to the table, which is sharded
// by its `name`. Four have a shard each and four share one. Prints each acknowledged id.
#include "host.h"

#include <pthread.h>
#include <stdio.h>

enum {
    THREADS = 8,
    CONNECTIONS = 3,
    COMMITS = 6
};

static char **arguments;

// On an object store, flushes of every fourth row can overtake a commit again and again.
static void run_and_free(sqlite3 *db, char *sql) {
    while (host_try(db, sql, NULL) != SQLITE_OK)
        if (sqlite3_extended_errcode(db) != SQLITE_BUSY_SNAPSHOT)
            host_die(sql, sqlite3_errmsg(db));
    sqlite3_free(sql);
}

static void *work(void *number) {
    int thread = *(int *)number, id = thread * 1000;
    for (int connection = 0; connection < CONNECTIONS; connection++) {
        sqlite3 *db = host_connect(arguments[1]);
        sqlite3_busy_timeout(db, 60000);
        run_and_free(db, sqlite3_mprintf("CREATE VIRTUAL TABLE t USING "
                                         "lance_memtable(%Q, max_memtable_rows=4)",
                                         arguments[2]));
        for (int commit = 0; commit < COMMITS; commit++, id++) {
            run_and_free(db, sqlite3_mprintf("INSERT INTO t VALUES (%d, 'shard %d', '1.5')", id,
                                             thread < 4 ? thread : 4));
            printf("%d\n", id);
        }
        host_run(db, "SELECT * FROM t");
        host_run(db, arguments[3]);
        host_disconnect(db);
    }
    return NULL;
}

int main(int count, char **given) {
    if (count != 4)
        host_die("usage", "threads LIBRARY URI QUERIES");
    arguments = given;
    sqlite3_initialize();
    pthread_t threads[THREADS];
    int numbers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        numbers[i] = i;
        if (pthread_create(&threads[i], NULL, work, &numbers[i]) != 0)
            host_die("threads", "cannot start one");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
