// Takes its input as a shard manifest, as MemWAL index details, and as a name.
#include "fuzz.h"

#include "memwal/mem_wal_index.h"
#include "memwal/shard/backlog.h"
#include "memwal/shard/manifest.h"
#include "memwal/shard/sharding.h"
#include "util/message.h"
#include "util/text.h"

static const Shard SHARD = {.directory = {"_mem_wal"}};

static void try_path(const char *path, Arena *arena) {
    Error error;
    const char *key = sstable_directory_key(SHARD, path, arena, &error);
    require(!key || strlen(key) >= 4096 || store_key_is_safe(key));
}

static void try_manifest(Bytes bytes, Arena *arena) {
    Error error;
    const Pb__ShardManifest *any =
        message_decode(&pb__shard_manifest__descriptor, bytes, arena, &error);
    const Pb__ShardManifest *message =
        shard_manifest_decode(bytes, any ? any->version : 1, arena, &error);
    if (!message)
        return;
    for (size_t i = 0; i < message->n_sstables; i++)
        try_path(message->sstables[i]->path, arena);
    ShardBacklog backlog;
    if (shard_backlog(message, NULL, &backlog, &error))
        require(backlog.unmeasured <= backlog.sstables && backlog.sstables == message->n_sstables);

    // The writer carries a decoded manifest forward.
    Buffer again = {0};
    message_encode(&message->base, &again);
    require(shard_manifest_decode(buffer_bytes(&again), message->version, arena, &error));
    buffer_free(&again);
}

static void try_details(Bytes bytes, Arena *arena) {
    Error error;
    MemWalIndex index;
    MemWalDirectory parsed;
    Pb__MemWalDetails *details =
        message_decode(&pb__mem_wal_details__descriptor, bytes, arena, &error);
    if (!details || !mem_wal_index_from_details(details, arena, &index, &error))
        return;
    require(mem_wal_directory_name_parse(index.directory.name, &parsed));
    require(store_key_is_safe(shard_manifest_key((Shard){index.directory}, UINT64_MAX).text));
    for (size_t i = 0; i < details->n_compacted; i++) {
        ShardId id;
        if (shard_id_from_message(details->compacted[i]->shard_id, &id))
            require(mem_wal_compacted_generation(&index, id));
    }
    Sharding sharding;
    (void)!sharding_parse(details, &sharding, &error);
}

static void try_name(const char *name, Arena *arena) {
    uint64_t number;
    Shard shard = SHARD;
    if (shard_manifest_name_parse(name, &number))
        require(text_ends_with(shard_manifest_key(shard, number).text, name));
    if (wal_entry_name_parse(name, &number))
        require(text_ends_with(wal_entry_key(shard, number).text, name));
    if (shard_directory_name_parse(name, &shard.id))
        require(text_ends_with(shard_key(shard).text, name));
    if (mem_wal_directory_name_parse(name, &shard.directory))
        require(text_starts_with(shard_manifest_key(shard, 1).text, name));
    if (sstable_directory_name_parse(name, &number))
        require(!strchr(name, '/'));
    try_path(name, arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena arena = {0};
    Bytes bytes = {data, size};
    try_manifest(bytes, &arena);
    try_details(bytes, &arena);
    try_name(arena_copy(&arena, bytes), &arena);
    arena_free(&arena);
    return 0;
}
