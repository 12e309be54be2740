// Looks at who wrote a shard's unflushed entries and its newest SSTable.
#include "memwal/writer/shard/tag.h"

#include "memwal/sstable/sstable_rows.h"
#include "table/describe/release.h"

#define NOTE_KEY "sqlite-lance:beside_lance_13"

enum {
    FIRST_TAGGING_RELEASE = 14
};

bool old_lance_note(Schema *schema, Arena *arena, Error *error) {
    Pb__Entry *note = ARENA_ARRAY(arena, Pb__Entry, 1);
    Pb__Entry **metadata = ARENA_ARRAY(arena, Pb__Entry *, schema->metadata_count + 1);
    if (!note || !metadata)
        return fail_no_memory(error);
    pb__entry__init(note);
    note->key = NOTE_KEY;
    for (size_t i = 0; i < schema->metadata_count; i++)
        metadata[i] = schema->metadata[i];
    metadata[schema->metadata_count++] = note;
    schema->metadata = metadata;
    return true;
}

static bool shows_old_lance(const Pb__Manifest *sstable) {
    LanceRelease release;
    if (lance_release_of(sstable->writer_version, &release))
        return release.major < FIRST_TAGGING_RELEASE;
    for (size_t i = 0; i < sstable->n_schema_metadata; i++)
        if (strcmp(sstable->schema_metadata[i]->key, NOTE_KEY) == 0)
            return true;
    return false;
}

// An SSTable that cannot be read shows nothing, and is no reason to refuse new rows.
static bool ask_sstable(Store *store, Shard shard, const char *path, bool *is_old, Error *error) {
    StoreRequest read = {0};
    Manifest sstable = {0};
    Arena arena = {0};
    const char *directory = sstable_directory_key(shard, path, &arena, error);
    bool ok = directory && sstable_request(store, directory, &arena, &read, error) &&
              store_run_all(store, &read, 1, error) &&
              manifest_open_from(store, &read, &sstable, error);
    *is_old = ok && shows_old_lance(sstable.message);
    manifest_close(&sstable);
    store_request_free(&read);
    arena_free(&arena);
    return ok || !error_ends_query(error);
}

bool old_lance_writes(Store *store, const ShardManifest *manifest, const MemTable *unflushed,
                      bool *writes, Error *error) {
    const Pb__ShardManifest *message = manifest->message;
    *writes = false;
    // It cannot find a MemWAL that has a directory id.
    if (!message || mem_wal_directory_has_id(&manifest->shard.directory))
        return true;
    *writes = unflushed->newest_sign == SIGN_OF_OLD_LANCE;
    return unflushed->newest_sign != SIGN_NONE || message->n_sstables == 0 ||
           ask_sstable(store, manifest->shard, message->sstables[message->n_sstables - 1]->path,
                       writes, error);
}
