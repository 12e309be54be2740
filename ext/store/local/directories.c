// Sets of directories, whose cost does not grow with the number of shards.
#include "store/local/directories.h"

enum {
    MOST_REMEMBERED = 500 * 1000
};

void directories_free(DirectorySet *set) {
    name_map_free(&set->map);
    VECTOR_FREE(&set->keys);
    arena_free(&set->memory);
    *set = (DirectorySet){0};
}

bool directories_contain(const DirectorySet *set, Bytes key) {
    return name_map_find(&set->map, key) != NULL;
}

static bool add(DirectorySet *set, Bytes key, Error *error) {
    if (directories_contain(set, key))
        return true;
    char *copy = arena_copy(&set->memory, key);
    if (!copy || !VECTOR_APPEND(&set->keys, copy))
        return fail_no_memory(error);
    return name_map_add(&set->map, copy, copy, error);
}

Bytes key_parent(Bytes key) {
    while (key.size > 0 && key.data[--key.size] != '/') {
    }
    return key;
}

bool directories_note_unsynced(DirectorySet *unsynced, const DirectorySet *durable, const char *key,
                               Error *error) {
    Bytes directory = bytes_of_text(key);
    do {
        directory = key_parent(directory);
        if (!add(unsynced, directory, error))
            return false;
    } while (directory.size > 0 && !directories_contain(durable, directory));
    return true;
}

void directories_note_durable(DirectorySet *durable, const char *key) {
    if (durable->keys.count >= MOST_REMEMBERED)
        directories_free(durable);
    Error ignored;
    Bytes directory = key_parent(bytes_of_text(key));
    while (directory.size > 0 && add(durable, directory, &ignored))
        directory = key_parent(directory);
}
