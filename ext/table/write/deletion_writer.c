// Writes deletion files as Roaring bitmaps, which serve at any size.
#include "table/write/deletion_writer.h"

#include "table/paths.h"
#include "table/rows/deletions.h"
#include "util/random.h"

static bool join(const Roaring *old, const uint32_t *offsets, size_t count, Deletions *all,
                 Error *error) {
    uint32_t *joined = malloc((old->cardinality + count + 1) * sizeof *joined), next_old;
    if (!joined)
        return fail_no_memory(error);
    bool has_old = roaring_next(old, 0, &next_old);
    all->count = 0;
    for (size_t i = 0; has_old || i < count;) {
        uint32_t next = has_old && (i == count || next_old <= offsets[i]) ? next_old : offsets[i];
        joined[all->count++] = next;
        while (i < count && offsets[i] == next)
            i++;
        if (has_old && next == next_old)
            has_old = roaring_next(old, (uint64_t)next + 1, &next_old);
    }
    all->added = all->count - old->cardinality;
    roaring_write(joined, all->count, &all->bitmap);
    free(joined);
    return buffer_check(&all->bitmap, error);
}

bool deletions_join(const Manifest *manifest, const Pb__Fragment *fragment, const uint32_t *offsets,
                    size_t count, Deletions *all, Error *error) {
    DeletionSet old = {0};
    bool ok = fragment_deletions(manifest, fragment, &old, error) &&
              join(&old.offsets, offsets, count, all, error);
    deletion_set_free(&old);
    return ok;
}

bool deletion_writer_add(DeletionWriter *writer, Pb__Fragment *fragment, uint64_t read_version,
                         Deletions *all, Error *error) {
    Pb__DeletionFile *file = ARENA_ARRAY(writer->memory, Pb__DeletionFile, 1);
    if (!file)
        return fail_no_memory(error);
    pb__deletion_file__init(file);
    file->has_file_type = file->has_read_version = file->has_id = file->has_deleted_rows = true;
    file->file_type = DELETION_FILE_ROARING;
    file->read_version = read_version;
    file->deleted_rows = all->count;
    fragment->deletion_file = file;
    if (!random_fill(&file->id, sizeof file->id, error))
        return false;
    FilePlace place = deletion_file_place(fragment->id, file, writer->memory);
    const char *key = place.name ? file_place_key((Bytes){0}, place, writer->memory) : NULL;
    Rope *content =
        key && VECTOR_APPEND(&writer->keys, key) ? VECTOR_PUSH(&writer->contents) : NULL;
    if (content)
        rope_adopt(content, &all->bitmap);
    return content || fail_no_memory(error);
}

bool deletion_writer_flush(DeletionWriter *writer, Store *store, Error *error) {
    bool ok = new_files_write(writer->files, store, writer->keys.items, writer->contents.items,
                              writer->contents.count, error);
    deletion_writer_free(writer);
    return ok;
}

void deletion_writer_free(DeletionWriter *writer) {
    for (size_t i = 0; i < writer->contents.count; i++)
        rope_free(&writer->contents.items[i]);
    VECTOR_FREE(&writer->contents);
    VECTOR_FREE(&writer->keys);
}
