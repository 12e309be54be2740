// Reads ahead in waves that grow, so that a LIMIT reads little that it does not need.
#include "memwal/view/sstables_ahead.h"

#include "format/lance_file/read/file.h"
#include "table/paths.h"
#include "table/rows/fragments_ahead.h"

enum {
    GROWTH = 4,
    MOST_SSTABLES = 32
};

static bool add_index(ReadAhead *files, const PendingSstable *sstable, const char *name,
                      Error *error) {
    return read_ahead_add(files, arena_printf(&files->keys, "%s/%s", sstable->directory, name),
                          LANCE_FILE_TAIL_BYTES, error);
}

static bool add_files(ReadAhead *files, PendingSstable *sstable, bool for_look_up, Error *error) {
    return fragments_ahead_add_first(files, &sstable->files.manifest, &sstable->files.schema,
                                     error) &&
           (!for_look_up || key_finder_index_memory(sstable->finder) ||
            (add_index(files, sstable, KEY_INDEX_LOOKUP_KEY, error) &&
             add_index(files, sstable, KEY_INDEX_PAGES_KEY, error)));
}

// Fewer keys than SSTables leave most of those unread. Whoever opens a damaged one reports it.
bool sstables_ahead_reach(SstablesAhead *ahead, const PendingSstables *sstables, size_t place,
                          const KeyList *keys, Error *error) {
    Store *store = sstables->items[place]->files.manifest.file.store;
    if (store->traits.requests_at_once == 1 || place == 0 || place < ahead->end ||
        (keys && key_list_count(keys) < sstables->count))
        return true;
    size_t end = size_min(place + size_min((GROWTH - 1) * place, MOST_SSTABLES), sstables->count);
    bool ok = true;
    read_ahead_free(&ahead->files);
    for (ahead->end = place; ok && ahead->end < end && sstables->items[ahead->end]->finder;
         ahead->end++)
        ok = add_files(&ahead->files, sstables->items[ahead->end], keys != NULL, error);
    return (ok && read_ahead_run(&ahead->files, store, error)) || !error_ends_query(error);
}
