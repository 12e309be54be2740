// allocation_walk LIBRARY SETUP STATEMENT AFTERWARDS [TEMPLATE]
//
// Runs STATEMENT once for each allocation that it makes, failing that one. Each run has a new
// connection and, with a TEMPLATE, a new copy of that directory as ./t.lance. It prints a line for
// each run: the code, a digest of the results, and the first value that AFTERWARDS gives. With
// ALLOCATION_STRIDE=N in the environment it fails only one allocation in N.
#include "allocator.h"
#include "host.h"

#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY "t.lance"

static size_t template_length;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

// Published files never change, so links will do.
static int copy_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)walk;
    char target[4096];
    snprintf(target, sizeof target, COPY "%s", path + template_length);
    return kind == FTW_D ? mkdir(target, 0777) : link(path, target);
}

static void copy_template(const char *template) {
    template_length = strlen(template);
    nftw(COPY, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    if (nftw(template, copy_entry, 16, FTW_PHYS) != 0)
        host_die("cannot copy", template);
}

static int print_value(void *unused, int count, char **values, char **names) {
    (void)unused, (void)count, (void)names;
    printf(" %s", values[0] ? values[0] : "NULL");
    return 0;
}

static bool run(char **arguments, size_t failing) {
    if (arguments[5])
        copy_template(arguments[5]);
    sqlite3 *db = host_connect(arguments[1]);
    host_run(db, arguments[2]);
    uint64_t digest = 0;
    allocator_fail_at(failing);
    int code = host_try(db, arguments[3], &digest);
    bool failed = allocator_has_failed();
    allocator_fail_at(0);
    printf("%d %" PRIu64, code, digest);
    if (!sqlite3_get_autocommit(db))
        host_run(db, "ROLLBACK");
    if (sqlite3_exec(db, arguments[4], print_value, NULL, NULL) != SQLITE_OK)
        host_die(arguments[4], sqlite3_errmsg(db));
    printf("\n");
    host_disconnect(db);
    return failed;
}

int main(int count, char **arguments) {
    if (count < 5)
        host_die("usage", "allocation_walk LIBRARY SETUP STATEMENT AFTERWARDS [TEMPLATE]");
    run(arguments, 0); // the expected result, and whatever the process allocates only once
    size_t files = host_open_files(), memory = allocator_in_use();
    const char *setting = getenv("ALLOCATION_STRIDE");
    size_t stride = setting ? strtoul(setting, NULL, 10) : 1;
    if (!stride)
        host_die("not a stride", setting);
    for (size_t failing = 1; run(arguments, failing); failing += stride) {
        if (host_open_files() != files || allocator_in_use() != memory) {
            fprintf(stderr, "allocation %zu: ", failing);
            host_die("leaked", host_open_files() != files ? "a file" : "memory");
        }
    }
    return 0;
}
