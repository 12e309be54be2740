// Builds the names that manifests give to files.
#include "table/paths.h"

#include "format/deletion_file.h"
#include "store/store.h"

#include <inttypes.h>
#include <uuid/uuid.h>

FilePlace data_file_place(const Pb__DataFile *file) {
    return (FilePlace){DATA_DIRECTORY, file->path, file->has_base_id, file->base_id};
}

FilePlace deletion_file_place(uint64_t fragment_id, const Pb__DeletionFile *file, Arena *arena) {
    if (file->path)
        return (FilePlace){"", file->path, file->has_base_id, file->base_id};
    const char *name = arena_printf(
        arena, "%" PRIu64 "-%" PRIu64 "-%" PRIu64 "%s", fragment_id, file->read_version, file->id,
        file->file_type == DELETION_FILE_ARROW ? ARROW_DELETION_SUFFIX : BITMAP_DELETION_SUFFIX);
    return (FilePlace){DELETIONS_DIRECTORY, name, file->has_base_id, file->base_id};
}

FilePlace index_file_place(const Pb__Index *index, const char *name, Arena *arena) {
    FilePlace place = {INDICES_DIRECTORY, "", index->has_base_id, index->base_id};
    if (index->uuid && index->uuid->uuid.len == sizeof(uuid_t)) {
        char uuid[37];
        uuid_unparse_lower(index->uuid->uuid.data, uuid);
        place.name = arena_printf(arena, "%s/%s", uuid, name);
    }
    return place;
}

FilePlace transaction_file_place(const char *name) {
    return (FilePlace){TRANSACTIONS_DIRECTORY, name};
}

FilePlace blob_place(const char *name, bool has_base, uint32_t base_id) {
    return (FilePlace){"", name, has_base, base_id};
}

bool file_place_is_valid(FilePlace place) {
    return place.name && place.name[0] && store_key_is_safe(place.name);
}

const char *file_place_key(Bytes root, FilePlace place, Arena *arena) {
    return place.name
               ? arena_printf(arena, "%.*s%s%s", (int)root.size,
                              root.size ? (const char *)root.data : "", place.directory, place.name)
               : NULL;
}

Bytes manifest_key_root(const char *key) {
    const char *slash = strrchr(key, '/');
    size_t length = slash ? (size_t)(slash + 1 - key) : 0;
    return (Bytes){(const uint8_t *)key, length - size_min(length, strlen(VERSIONS_DIRECTORY))};
}
