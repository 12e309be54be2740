// Old versions stay until the destination is cleaned up. Old files of its shards have no such use.
#include "upkeep/backup/parts.h"

#include "upkeep/vacuum/key_batch.h"
#include "util/text.h"

#include <stdio.h>

typedef struct {
    char text[sizeof(ShardKey)];
} Part;

// Takes the first part off a path.
static Part take_part(const char **path) {
    Part part;
    size_t length = strcspn(*path, "/");
    snprintf(part.text, sizeof part.text, "%.*s", (int)size_min(length, sizeof part.text), *path);
    *path += length + ((*path)[length] == '/');
    return part;
}

// `path` is that of a file in the MemWAL directory in use. Sets `sstable` for a file of one.
static bool is_spent(const State *state, const char *path, bool is_before,
                     const char **sstable_end) {
    ShardId id;
    uint64_t number;
    if (!shard_directory_name_parse(take_part(&path).text, &id))
        return false;
    const ShardCopy *shard = VECTOR_SEARCH(&state->shards, &id, shard_copy_compare_id);
    Part part = take_part(&path);
    if (!sstable_directory_name_parse(part.text, &number))
        return is_before || !shard ||
               (strcmp(part.text, SHARD_WAL_DIRECTORY) == 0 &&
                wal_entry_name_parse(path, &number) &&
                number < shard->source.message->replay_after);
    for (size_t i = 0; shard && i < shard->source.message->n_sstables; i++)
        if (strcmp(shard->source.message->sstables[i]->path, part.text) == 0)
            return false;
    *sstable_end = path - 1;
    return true;
}

typedef struct {
    const State *state;
    bool is_before;
    VECTOR(const char *) files, directories;
    Arena memory;
} Pruning;

static bool judge(void *context, const StoreEntry *entry, Error *error) {
    Pruning *pruning = context;
    const Destination *to = pruning->state->to;
    const MemWalIndex *in_use = &pruning->state->mem_wal;
    const char *rest = entry->name, *end = NULL;
    MemWalDirectory directory;
    if (!mem_wal_directory_name_parse(take_part(&rest).text, &directory) || entry->is_directory)
        return true;
    bool is_in_use = in_use->details && strcmp(directory.name, in_use->directory.name) == 0;
    if (is_in_use && !is_spent(pruning->state, rest, pruning->is_before, &end))
        return true;
    // Until there is a version, all that lies here is from a call that was killed.
    if (!to->may_delete && to->latest)
        return fail(error,
                    "%s/%s is left from an earlier MemWAL or a killed call, and a backup needs the "
                    "power 'delete' to replace it",
                    to->store->uri, directory.name);
    if (!is_in_use && pruning->is_before)
        return true;
    end = is_in_use ? end : rest - 1;
    const char *file = arena_copy(&pruning->memory, bytes_of_text(entry->name));
    const char *parent =
        end ? arena_printf(&pruning->memory, "%.*s", (int)(end - entry->name), entry->name) : "";
    size_t count = pruning->directories.count;
    bool is_known = !end || (count && same_text(pruning->directories.items[count - 1], parent));
    return (file && parent && VECTOR_APPEND(&pruning->files, file) &&
            (is_known || VECTOR_APPEND(&pruning->directories, parent))) ||
           fail_no_memory(error);
}

bool state_prune(const State *state, bool is_before, Error *error) {
    const Destination *to = state->to;
    Pruning pruning = {state, is_before};
    StoreRequest list = {STORE_LIST, "", .recursive = true, .visit = judge,
                         .visit_context = &pruning};
    KeyBatch deletes = {to->store, STORE_DELETE};
    bool is_due = is_before ? state->mem_wal.details != NULL : to->may_delete || !to->latest;
    bool ok = !is_due || store_run_all(to->store, &list, 1, error);
    for (size_t i = 0; ok && i < pruning.files.count; i++)
        ok = key_batch_add(&deletes, pruning.files.items[i], error);
    ok = ok && key_batch_run(&deletes, error) &&
         store_delete_directories(to->store, pruning.directories.items, pruning.directories.count,
                                  error);
    key_batch_free(&deletes);
    store_request_free(&list);
    VECTOR_FREE(&pruning.files);
    VECTOR_FREE(&pruning.directories);
    arena_free(&pruning.memory);
    return ok;
}
