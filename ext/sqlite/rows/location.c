// Spells the way from a database file's directory to a table, and follows it.
#include "sqlite/rows/location.h"

#include "sqlite/host.h"
#include "sqlite/scan/place.h"
#include "store/uri.h"

#include <errno.h>
#include <unistd.h>

bool location_is_relative(const char *uri) {
    return uri_scheme(uri) == URI_PATH && uri[0] && uri[0] != '/' && strcmp(uri, "~") != 0 &&
           strncmp(uri, "~/", 2) != 0;
}

// NULL for a database in memory or a temporary one.
static const char *database_file(const RowTable *table) {
    const char *file = sqlite3_db_filename(table->registry->db, table->database);
    return file && file[0] == '/' ? file : NULL;
}

// Both are real paths, and `directory` ends in a slash.
static void write_way(const char *file, const char *directory, Buffer *way) {
    size_t shared = 0;
    for (size_t i = 0; file[i] && file[i] == directory[i]; i++)
        if (file[i] == '/')
            shared = i + 1;
    for (const char *slash = file + shared; (slash = strchr(slash, '/')); slash++)
        buffer_append_text(way, "../");
    buffer_append_text(way, directory + shared);
}

bool location_fix(RowTable *table, Error *error) {
    char here[LIMIT_PATH_BYTES];
    if (!location_is_relative(table->uri))
        return true;
    if (!getcwd(here, sizeof here - 1))
        return fail(error, "%s: cannot find the working directory: %s", table->uri,
                    strerror(errno));
    if (here[1])
        memcpy(here + strlen(here), "/", sizeof "/");
    const char *file = database_file(table);
    Buffer way = {0};
    if (file)
        write_way(file, here, &way);
    else
        buffer_append_text(&way, here);
    buffer_append_text(&way, table->uri);
    table->place = buffer_text(&way) ? arena_copy(&table->memory, buffer_bytes(&way)) : NULL;
    buffer_free(&way);
    return table->place || fail_no_memory(error);
}

bool location_open(RowTable *table, Store **store, Error *error) {
    Interrupt interrupt = host_interrupt(table->registry->db);
    const char *file = database_file(table), *path = table->place;
    if (!path)
        return place_open(table->uri, file, interrupt, store, error);
    if (path[0] != '/' && !file)
        return fail(error,
                    "%s was fixed relative to a database file, and this database has none; DROP "
                    "the virtual table and CREATE it again",
                    table->uri);
    if (path[0] != '/')
        path =
            arena_printf(&table->memory, "%.*s/%s", (int)(strrchr(file, '/') - file), file, path);
    return path ? store_open(path, interrupt, store, error) : fail_no_memory(error);
}
