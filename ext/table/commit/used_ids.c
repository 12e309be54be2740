// Finds the highest field id that a table has used, and records it in the table's metadata.
#include "table/commit/used_ids.h"

#include "table/fragments.h"
#include "util/message.h"
#include "util/text.h"

#define RECORD_KEY "sqlite-lance:highest-field-id"

static void note(UsedIds *used, int32_t id) {
    if (id > used->highest)
        used->highest = id;
}

static bool note_manifest(UsedIds *used, const Manifest *manifest, Error *error) {
    const Pb__Manifest *message = manifest->message;
    for (size_t i = 0; i < message->n_fields; i++)
        note(used, message->fields[i]->id);
    for (size_t i = 0; i < message->n_table_metadata; i++) {
        uint64_t id;
        if (strcmp(message->table_metadata[i]->key, RECORD_KEY) != 0)
            continue;
        if (!text_to_u64(message_bytes(message->table_metadata[i]->value), &id) || id > INT32_MAX) {
            fail(error, "the table's metadata " RECORD_KEY " is no field id");
            return fail_in_manifest(error, manifest);
        }
        note(used, (int32_t)id);
    }
    return true;
}

static bool note_files(void *used, const Pb__Fragment *fragment, Error *error) {
    (void)error;
    for (size_t i = 0; i < fragment->n_files; i++)
        for (size_t j = 0; j < fragment->files[i]->n_fields; j++)
            note(used, fragment->files[i]->fields[j]);
    return true;
}

bool used_ids_add_version(UsedIds *used, Snapshot *base, Error *error) {
    return note_manifest(used, &base->manifest, error) &&
           fragments_visit(&base->manifest, note_files, used, error);
}

bool used_ids_add_history(UsedIds *used, Store *store, Error *error) {
    History history = {0};
    Manifest manifest = {0};
    VersionReader reader = {store, NULL, &history.versions};
    bool ok = table_history(store, NULL, &history, error);
    size_t first = versions_up_to(&history.versions, used->searched_to);
    for (size_t i = first; ok && i < history.versions.count; i++) {
        ok = version_reader_open(&reader, i, &manifest, error)
                 ? note_manifest(used, &manifest, error)
                 : error->kind == ERROR_ABSENT; // a cleanup is under way
        used->searched_to = history.versions.items[i].number;
    }
    manifest_close(&manifest);
    version_reader_free(&reader);
    versions_free(&history.versions);
    return ok;
}

bool used_ids_record(const UsedIds *used, NextVersion *next, Error *error) {
    const Pb__Manifest *before = next->source->message;
    Pb__Entry **entries = ARENA_ARRAY(&next->memory, Pb__Entry *, before->n_table_metadata + 1);
    Pb__Entry *record = ARENA_ARRAY(&next->memory, Pb__Entry, 1);
    char *number = arena_printf(&next->memory, "%d", used->highest);
    if (!entries || !record || !number)
        return fail_no_memory(error);
    *record = metadata_entry(RECORD_KEY, number);
    size_t count = 0;
    for (size_t i = 0; i < before->n_table_metadata; i++)
        if (strcmp(before->table_metadata[i]->key, RECORD_KEY) != 0)
            entries[count++] = before->table_metadata[i];
    entries[count++] = record;
    next->message.table_metadata = entries;
    next->message.n_table_metadata = count;
    return true;
}
