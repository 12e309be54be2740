// old_sqlite LIBRARY
//
// Calls the entry point as SQLite 3.39 would, with no routines but those that any release has, and
// prints the code and the message.
#define SQLITE_CORE
#include "host.h"

#include <dlfcn.h>
#include <sqlite3ext.h>
#include <stdio.h>

static int version_number(void) {
    return 3039004;
}

static const char *version(void) {
    return "3.39.4";
}

int main(int count, char **arguments) {
    if (count != 2)
        host_die("usage", "old_sqlite LIBRARY");
    char *path = sqlite3_mprintf("%s.so", arguments[1]), *message = NULL;
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        host_die(path, dlerror());
    sqlite3_loadext_entry entry = (sqlite3_loadext_entry)dlsym(library, "sqlite3_lance_init");
    static const sqlite3_api_routines routines = {
        .libversion_number = version_number, .libversion = version, .mprintf = sqlite3_mprintf};
    int code = entry(NULL, &message, &routines);
    printf("%d %s\n", code, message);
    sqlite3_free(message);
    sqlite3_free(path);
    return 0;
}
