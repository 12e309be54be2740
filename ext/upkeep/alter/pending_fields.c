// Reads the schemas of a table's listed SSTables and unflushed WAL entries.
#include "upkeep/alter/parts.h"

#include "format/arrow/arrow.h"
#include "memwal/mem_wal_index.h"
#include "memwal/shard/walk.h"
#include "memwal/sstable/sstable_rows.h"
#include "memwal/wal/fetch.h"
#include "memwal/wal/schema.h"

typedef struct {
    Snapshot *base;
    const char *const *names;
    const char *held_by_name;
    int32_t highest_id;
} Survey;

static bool note_field(void *context, int32_t id, Bytes name, bool top_level) {
    Survey *survey = context;
    if (top_level && bytes_equal(name, bytes_of_text(TOMBSTONE_COLUMN)))
        return true;
    if (id > survey->highest_id)
        survey->highest_id = id;
    for (size_t i = 0; id < 0 && top_level && i < 2; i++)
        if (survey->names[i] && bytes_equal(name, bytes_of_text(survey->names[i])))
            survey->held_by_name = survey->names[i];
    return !survey->held_by_name;
}

static bool note_entry(Survey *survey, const StoreRequest *read, Error *error) {
    ArrowReader *reader = NULL;
    if (read->error.kind != ERROR_NONE) {
        *error = read->error;
        return false;
    }
    bool ok = arrow_open_stream(buffer_bytes(&read->data), &reader, error) &&
              (arrow_visit_fields(reader, note_field, survey) ||
               fail(error,
                    "these unflushed rows have no field ids, as from Lance 12 or earlier, so their "
                    "column '%s' goes by its name alone. Flush the shard first",
                    survey->held_by_name));
    arrow_close(reader);
    return ok || fail_in_object(error, survey->base->store, read->key);
}

static bool note_entries(Survey *survey, const ShardManifest *shard, Error *error) {
    EntryReader entries = {0};
    const StoreRequest *read;
    uint64_t position;
    bool ok = entry_reader_start(&entries, survey->base->store, shard, error);
    while (ok && (ok = entry_reader_next(&entries, &position, &read, error)) && read)
        ok = note_entry(survey, read, error);
    entry_reader_free(&entries);
    return ok;
}

static bool note_sstable(Survey *survey, Shard shard, const char *path, Error *error) {
    Arena arena = {0};
    OpenSstable sstable = {0};
    const char *directory = sstable_directory_key(shard, path, &arena, error);
    bool ok = directory &&
              sstable_open(survey->base->store, directory, &survey->base->schema, &sstable, error);
    for (size_t i = 0; ok && i < sstable.stored.message_count; i++) {
        const Pb__Field *field = sstable.stored.messages[i];
        note_field(survey, field->id, bytes_of_text(field->name), field->parent_id == -1);
    }
    sstable_close(&sstable);
    arena_free(&arena);
    return ok;
}

static bool note_shard(Survey *survey, const ShardManifest *shard, Error *error) {
    for (size_t i = 0; i < shard->message->n_sstables; i++)
        if (!note_sstable(survey, shard->shard, shard->message->sstables[i]->path, error))
            return false;
    return note_entries(survey, shard, error);
}

bool pending_fields_survey(Snapshot *base, const char *const names[2], int32_t *highest_id,
                           Error *error) {
    if (!base->mem_wal)
        return snapshot_check_mem_wal(base, error);
    Survey survey = {base, names, .highest_id = *highest_id};
    MemWalIndex index;
    ShardWalk walk = {0};
    bool ok = mem_wal_require(base, &index, error) &&
              shard_walk_start(&walk, base->store, index.directory,
                               (ShardSelection){.version = SHARD_MANIFEST_LATEST}, error);
    while (ok && (ok = shard_walk_next(&walk, error)) && walk.count)
        for (size_t i = 0; ok && i < walk.count; i++)
            ok = note_shard(&survey, &walk.batch[i], error);
    shard_walk_free(&walk);
    *highest_id = survey.highest_id;
    return ok;
}
