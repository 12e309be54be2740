// Index entries, and CreateIndex, which adds and removes them.
#include "table/commit/next_version.h"

#include "util/message.h"
#include "util/random.h"

#define MEM_WAL_TYPE_URL "/lance.table.MemWalIndexDetails"

Pb__Index *index_entry_create(const char *name, const char *type_url,
                              const ProtobufCMessage *details, uint64_t read_version, Arena *arena,
                              Error *error) {
    typedef struct {
        Pb__Index index;
        Pb__Any details;
        Pb__Uuid uuid;
        RandomUuid id;
    } Parts;
    Parts *parts = ARENA_ARRAY(arena, Parts, 1);
    size_t size = details ? protobuf_c_message_get_packed_size(details) : 0;
    uint8_t *encoded = arena_allocate(arena, size + 1);
    if (!parts || !encoded) {
        fail_no_memory(error);
        return NULL;
    }
    *parts = (Parts){PB__INDEX__INIT, PB__ANY__INIT, PB__UUID__INIT};
    if (details)
        protobuf_c_message_pack(details, encoded);
    parts->uuid.has_uuid = true;
    parts->uuid.uuid = (ProtobufCBinaryData){sizeof parts->id.bytes, parts->id.bytes};
    parts->details.type_url = (char *)type_url;
    parts->details.has_value = details != NULL;
    parts->details.value = (ProtobufCBinaryData){size, encoded};
    Pb__Index *index = &parts->index;
    Instant now = instant_now();
    index->uuid = &parts->uuid;
    index->name = (char *)name;
    index->details = &parts->details;
    index->has_dataset_version = index->has_index_version = index->has_created_at_millis = true;
    index->dataset_version = read_version;
    index->created_at_millis = (uint64_t)now.seconds * 1000 + (uint64_t)now.nanos / 1000000;
    return random_uuid(&parts->id, error) ? index : NULL;
}

Pb__Index *mem_wal_entry_create(const Pb__MemWalDetails *details, uint64_t read_version,
                                Arena *arena, Error *error) {
    return index_entry_create(MEM_WAL_INDEX_NAME, MEM_WAL_TYPE_URL, &details->base, read_version,
                              arena, error);
}

bool next_version_set_mem_wal(NextVersion *next, const Pb__MemWalDetails *details, Error *error) {
    Pb__Index **entry = next->indices.items;
    while (strcmp((*entry)->name, MEM_WAL_INDEX_NAME) != 0)
        entry++;
    *entry = mem_wal_entry_create(details, next->number, &next->memory, error);
    return *entry != NULL;
}

// The entry keeps its time and version, which date the compaction marks.
bool next_version_forget_catchup(NextVersion *next, const char *name, Error *error) {
    Pb__Index **entry = next->indices.items, **end = entry + next->indices.count;
    while (entry < end && strcmp((*entry)->name, MEM_WAL_INDEX_NAME) != 0)
        entry++;
    if (entry == end || !(*entry)->details || index_is_legacy_mem_wal(*entry))
        return true;
    const Pb__Index *before = *entry;
    Pb__MemWalDetails *details =
        message_decode(&pb__mem_wal_details__descriptor, message_bytes(before->details->value),
                       &next->memory, error);
    if (!details)
        return false;
    size_t count = details->n_index_catchup;
    details->n_index_catchup = 0;
    for (size_t i = 0; i < count; i++)
        if (strcmp(details->index_catchup[i]->index_name, name) != 0)
            details->index_catchup[details->n_index_catchup++] = details->index_catchup[i];
    if (details->n_index_catchup == count)
        return true;
    if (!next_version_set_mem_wal(next, details, error))
        return false;
    (*entry)->dataset_version = before->dataset_version;
    (*entry)->has_created_at_millis = before->has_created_at_millis;
    (*entry)->created_at_millis = before->created_at_millis;
    return true;
}

bool next_version_add_index(NextVersion *next, Pb__Index *index, Error *error) {
    return index &&
           ((VECTOR_APPEND(&next->indices, index) && VECTOR_APPEND(&next->added_indices, index)) ||
            fail_no_memory(error));
}

bool next_version_remove_index(NextVersion *next, const char *name, Error *error) {
    size_t kept = 0;
    for (size_t i = 0; i < next->indices.count; i++) {
        Pb__Index *index = next->indices.items[i];
        if (strcmp(index->name, name) != 0)
            next->indices.items[kept++] = index;
        else if (!VECTOR_APPEND(&next->removed_indices, index))
            return fail_no_memory(error);
    }
    next->indices.count = kept;
    return true;
}

bool next_version_as_create_index(NextVersion *next, Error *error) {
    Pb__CreateIndex *create = NEXT_VERSION_OPERATION(next, create_index, error);
    if (!create)
        return false;
    create->new_indices = next->added_indices.items;
    create->n_new_indices = next->added_indices.count;
    create->removed_indices = next->removed_indices.items;
    create->n_removed_indices = next->removed_indices.count;
    return true;
}
