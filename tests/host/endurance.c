// endurance LIBRARY SETUP STATEMENTS COUNT
//
// Runs STATEMENTS that many times on one connection, and prints the bytes allocated and the files
// open after the first tenth and at the end.
#include "allocator.h"
#include "host.h"

#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments) {
    if (count != 5)
        host_die("usage", "endurance LIBRARY SETUP STATEMENTS COUNT");
    long rounds = strtol(arguments[4], NULL, 10);
    setvbuf(stdout, NULL, _IONBF, 0);
    sqlite3 *db = host_connect(arguments[1]);
    host_run(db, arguments[2]);
    for (long round = 1; round <= rounds; round++) {
        host_run(db, arguments[3]);
        if (round == rounds / 10 || round == rounds)
            printf("%zu %zu\n", allocator_in_use(), host_open_files());
    }
    host_disconnect(db);
    return 0;
}
