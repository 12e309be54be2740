// Names, writes and remembers the files of a pass.
#include "upkeep/compact/new_files.h"

#include "format/deletion_file.h"
#include "table/paths.h"
#include "util/random.h"

const Field *find_forbidden_null(const Field *field, const Column *column, size_t start,
                                 size_t end) {
    bool is_list = field->type.kind == TYPE_LIST;
    size_t children = is_list || field->type.kind == TYPE_STRUCT ? field->child_count : 0;
    if (field->nullable && !children)
        return NULL;
    size_t run = start; // of valid slots, under which alone the children count
    for (size_t slot = column->null_count ? start : end; slot <= end; slot++) {
        if (slot < end && !column_is_null(column, slot))
            continue;
        if (slot < end && !field->nullable)
            return field;
        for (size_t i = 0; i < children; i++) {
            const Field *found = find_forbidden_null(&field->children[i], &column->children[i],
                                                     is_list ? column_offset(column, run) : run,
                                                     is_list ? column_offset(column, slot) : slot);
            if (found)
                return found;
        }
        run = slot + 1;
    }
    return NULL;
}

// Lance changes a column to NOT NULL, or adds such a one, after a look at the base table alone.
static bool check_nulls(const Store *store, const Batch *rows, Error *error) {
    for (size_t i = 0; i < rows->schema->field_count; i++) {
        const Field *field =
            find_forbidden_null(&rows->schema->fields[i], &rows->columns[i], 0, rows->row_count);
        if (field)
            return fail(
                error,
                "%s: '%s' is NOT NULL, but pending rows have no value for it, as when it was "
                "added or changed after their flush. In pylance, dataset.alter_columns("
                "{\"path\": \"%s\", \"nullable\": True}) allows them",
                store->uri, field->name, field->name);
    }
    return true;
}

static bool add_waiting(NewFiles *files, FilePlace place, Rope *content, Error *error) {
    const char *key = place.name ? file_place_key((Bytes){0}, place, &files->memory) : NULL;
    if (!key || !VECTOR_RESERVE(&files->keys, 1) || !VECTOR_APPEND(&files->waiting, *content))
        return fail_no_memory(error);
    files->keys.items[files->keys.count++] = key;
    *content = (Rope){0};
    return rope_check(&files->waiting.items[files->waiting.count - 1], error);
}

bool new_files_write_data(NewFiles *files, Store *store, NewDataFile data, Rope *content,
                          Error *error) {
    data.file->path = data_file_new_name(&files->memory, error);
    return data.file->path && (VECTOR_APPEND(&files->data, data) || fail_no_memory(error)) &&
           add_waiting(files, data_file_place(data.file), content, error) &&
           new_files_flush(files, store, error);
}

bool new_files_write_rows(NewFiles *files, Store *store, const Batch *rows, DataFileVersion version,
                          Error *error) {
    if (!rows->row_count)
        return true;
    DataFileContent content = {rows->schema, &(BatchRange){rows, 0, rows->row_count}, 1, version,
                               .interrupt = store->interrupt};
    NewDataFile data = {.rows = rows->row_count};
    Rope encoded = {0};
    if (check_nulls(store, rows, error) && (data_file_write_content(&content, &encoded, error) ||
                                            fail_within(error, "%s", store->uri)))
        data.file = data_file_describe(rows->schema, version, encoded.size, &files->memory, error);
    bool ok = data.file && new_files_write_data(files, store, data, &encoded, error);
    rope_free(&encoded);
    return ok;
}

bool new_files_add_deletions(NewFiles *files, Pb__Fragment *fragment, uint64_t read_version,
                             Buffer *bitmap, uint64_t count, Error *error) {
    Pb__DeletionFile *file = ARENA_ARRAY(&files->memory, Pb__DeletionFile, 1);
    if (!file)
        return fail_no_memory(error);
    pb__deletion_file__init(file);
    file->has_file_type = file->has_read_version = file->has_id = file->has_deleted_rows = true;
    file->file_type = DELETION_FILE_ROARING;
    file->read_version = read_version;
    file->deleted_rows = count;
    fragment->deletion_file = file;
    Rope content = {0};
    rope_adopt(&content, bitmap);
    bool ok = random_fill(&file->id, sizeof file->id, error) &&
              add_waiting(files, deletion_file_place(fragment->id, file, &files->memory), &content,
                          error);
    rope_free(&content);
    return ok;
}

// Runs one request for each of the last `count` keys.
static bool run_for_last(const NewFiles *files, Store *store, StoreOperation operation,
                         size_t count, Error *error) {
    StoreRequest *requests = calloc(count + 1, sizeof *requests);
    if (!requests)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        requests[i].operation = operation;
        requests[i].key = files->keys.items[files->keys.count - count + i];
        requests[i].content = operation == STORE_WRITE ? &files->waiting.items[i] : NULL;
    }
    bool ok = store_run_all(store, requests, count, error);
    for (size_t i = 0; i < count; i++)
        store_request_free(&requests[i]);
    free(requests);
    return ok;
}

static void drop_waiting(NewFiles *files) {
    for (size_t i = 0; i < files->waiting.count; i++)
        rope_free(&files->waiting.items[i]);
    VECTOR_FREE(&files->waiting);
}

bool new_files_flush(NewFiles *files, Store *store, Error *error) {
    bool ok = run_for_last(files, store, STORE_WRITE, files->waiting.count, error);
    drop_waiting(files);
    return ok;
}

bool new_files_check(const NewFiles *files, Store *store, Error *error) {
    return run_for_last(files, store, STORE_STAT, files->keys.count, error);
}

void new_files_free(NewFiles *files) {
    drop_waiting(files);
    VECTOR_FREE(&files->data);
    VECTOR_FREE(&files->keys);
    arena_free(&files->memory);
}
