// Reads runs of manifests by their numbers, and keeps little more than their fields' names.
#include "table/history/schema_log.h"

#include "table/fragments.h"
#include "table/paths.h"
#include "table/versions.h"

enum {
    VERSIONS_AT_ONCE = 16,
    ANCHOR_FRAGMENTS = 16, // the first are the oldest
    RESTORED_VERSION_TAG = WIRE_TAG(1, WIRE_VARINT)
};

static int compare_ids(const void *left, const void *right) {
    int32_t a = ((const FieldName *)left)->id, b = ((const FieldName *)right)->id;
    return (a > b) - (a < b);
}

const FieldName *logged_field(const LoggedSchema *schema, int32_t id) {
    return schema->field_count ? bsearch(&(FieldName){id}, schema->fields, schema->field_count,
                                         sizeof(FieldName), compare_ids)
                               : NULL;
}

static bool has_same_fields(const LoggedSchema *schema, const Pb__Manifest *message) {
    bool same = schema->field_count == message->n_fields;
    for (size_t i = 0; same && i < message->n_fields; i++) {
        const FieldName *field = logged_field(schema, message->fields[i]->id);
        same = field && bytes_equal(field->name, bytes_of_text(message->fields[i]->name));
    }
    return same;
}

// `neighbour` lends its list where that is the same, as it nearly always is.
static bool list_fields(const Pb__Manifest *message, const LoggedSchema *neighbour, Arena *arena,
                        LoggedSchema *schema, Error *error) {
    schema->field_count = message->n_fields;
    if (neighbour && has_same_fields(neighbour, message)) {
        schema->fields = neighbour->fields;
        return true;
    }
    FieldName *fields = ARENA_ARRAY(arena, FieldName, message->n_fields + 1);
    if (!fields)
        return fail_no_memory(error);
    for (size_t i = 0; i < message->n_fields; i++) {
        const char *name = arena_copy(arena, bytes_of_text(message->fields[i]->name));
        if (!name)
            return fail_no_memory(error);
        fields[i] = (FieldName){message->fields[i]->id, bytes_of_text(name)};
    }
    qsort(fields, message->n_fields, sizeof *fields, compare_ids);
    schema->fields = fields;
    return true;
}

static bool find_parent(Manifest *manifest, LoggedSchema *schema, Error *error) {
    StoredTransaction transaction = {0};
    bool ok = manifest_transaction(manifest, &transaction, error);
    FileSpan rest = transaction.content;
    schema->parent = schema->version - 1;
    while (ok && transaction.operation == OPERATION_RESTORE && rest.start < rest.end) {
        WireField field;
        ok = window_step(transaction.file, &rest.start, rest.end, &field, error);
        if (ok && field.tag == RESTORED_VERSION_TAG && field.value < schema->version)
            schema->parent = field.value;
    }
    window_close(&transaction.own_file);
    return ok;
}

// The place of the first logged version that is not above this one.
static size_t place_of(const SchemaLog *log, uint64_t version) {
    size_t low = 0, high = log->versions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (log->versions.items[middle].version > version)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool is_logged(const SchemaLog *log, uint64_t version) {
    size_t place = place_of(log, version);
    return place < log->versions.count && log->versions.items[place].version == version;
}

// `manifest` is NULL for a version that is gone.
static bool add_version(SchemaLog *log, uint64_t version, Manifest *manifest, Error *error) {
    if (!VECTOR_RESERVE(&log->versions, 1))
        return fail_no_memory(error);
    size_t place = place_of(log, version);
    LoggedSchema schema = {version, manifest != NULL}, *at = &log->versions.items[place];
    if (manifest) {
        schema.committed = manifest_commit_time(manifest->message);
        if (!list_fields(manifest->message, place ? at - 1 : NULL, &log->memory, &schema, error) ||
            !find_parent(manifest, &schema, error))
            return false;
    }
    memmove(at + 1, at, (log->versions.count++ - place) * sizeof *at);
    *at = schema;
    return true;
}

static bool add_read(SchemaLog *log, Store *store, uint64_t version, StoreRequest *read,
                     Error *error) {
    Manifest manifest = {0};
    bool ok = manifest_open_from(store, read, &manifest, error)
                  ? add_version(log, version, &manifest, error)
                  : error->kind == ERROR_ABSENT && add_version(log, version, NULL, error);
    manifest_close(&manifest);
    return ok;
}

// Reads further ahead the longer the search has been. What fails there is read again in its turn.
static bool read_down_from(SchemaLog *log, Store *store, uint64_t version, Error *error) {
    VersionKey keys[VERSIONS_AT_ONCE];
    StoreRequest reads[VERSIONS_AT_ONCE] = {0};
    size_t most = size_min(size_min(VERSIONS_AT_ONCE, store->traits.requests_at_once),
                           log->versions.count / 2);
    size_t count = 0;
    do {
        keys[count] = version_key(NULL, (Version){version - count, log->old_naming});
        window_request(store, keys[count].text, &reads[count]);
    } while (++count < most && count < version && !is_logged(log, version - count));
    store_run(store, reads, count);
    Error ahead;
    bool ok = add_read(log, store, version, &reads[0], error), goes_on = ok;
    for (size_t i = 1; goes_on && i < count; i++)
        goes_on = add_read(log, store, version - i, &reads[i], &ahead);
    for (size_t i = 0; i < count; i++)
        store_request_free(&reads[i]);
    return ok;
}

bool schema_log_get(SchemaLog *log, Store *store, uint64_t version, LoggedSchema *schema,
                    Error *error) {
    *schema = (LoggedSchema){version};
    if (version == 0 || version > INT64_MAX)
        return true;
    if (!is_logged(log, version) && !read_down_from(log, store, version, error))
        return false;
    *schema = log->versions.items[place_of(log, version)];
    return true;
}

bool schema_log_base_restores(Manifest *base, uint64_t version, bool *does, Error *error) {
    uint64_t operation = 0;
    *does = false;
    if (!manifest_operation(base, &operation, error))
        return false;
    if (operation != OPERATION_RESTORE)
        return true;
    SchemaLog *log = schema_log_of(base, error);
    LoggedSchema logged;
    bool ok = log && schema_log_get(log, base->file.store, base->message->version, &logged, error);
    *does = ok && logged.parent == version;
    return ok;
}

static bool add_anchor(SchemaLog *log, const Pb__DataFile *file, Error *error) {
    size_t count = log->anchors.count;
    Anchor anchor = {.highest_id = -1};
    for (size_t i = 0; i < file->n_fields; i++)
        if (file->fields[i] > anchor.highest_id)
            anchor.highest_id = file->fields[i];
    if (file->has_base_id || !file_place_is_valid(data_file_place(file)) ||
        (count && anchor.highest_id <= log->anchors.items[count - 1].highest_id))
        return true;
    anchor.key = file_place_key(bytes_of_text(""), data_file_place(file), &log->memory);
    return (anchor.key && VECTOR_APPEND(&log->anchors, anchor)) || fail_no_memory(error);
}

static bool find_anchors(SchemaLog *log, Manifest *base, Error *error) {
    FragmentPosition position = {0};
    Fragment fragment;
    Arena arena = {0};
    bool ok = true, found;
    for (size_t seen = 0; ok && seen < ANCHOR_FRAGMENTS; seen++) {
        ok = fragments_next(base, &position, &fragment, &found, error);
        if (!ok || !found)
            break;
        const Pb__Fragment *message = fragment_decode(base, &fragment, &arena, error);
        ok = message != NULL;
        for (size_t i = 0; ok && i < message->n_files; i++)
            ok = add_anchor(log, message->files[i], error);
    }
    arena_free(&arena);
    return ok;
}

bool schema_log_is_anchored(SchemaLog *log, Store *store, int32_t id, Instant since, bool *anchored,
                            Error *error) {
    size_t place = 0;
    *anchored = false;
    while (place < log->anchors.count && log->anchors.items[place].highest_id < id)
        place++;
    if (place == log->anchors.count)
        return true;
    Anchor *anchor = &log->anchors.items[place];
    if (!anchor->was_seen) {
        StoreInfo info;
        bool exists = store_stat(store, anchor->key, &info, error);
        if (!exists && error->kind != ERROR_ABSENT)
            return false;
        anchor->written = exists ? info.modified : (Instant){INT64_MAX};
        anchor->was_seen = true;
    }
    *anchored = instant_compare(anchor->written, since) < 0;
    return true;
}

static bool note_time(void *context, const StoreEntry *entry, Error *error) {
    SchemaLog *log = context;
    return VECTOR_APPEND(&log->listed_times, entry->info.modified) || fail_no_memory(error);
}

// False if the listing may be older than that time.
static bool find_last_before(const SchemaLog *log, Instant time, Instant *last) {
    bool has_earlier = false, has_later = false;
    *last = time;
    for (size_t i = 0; i < log->listed_times.count; i++) {
        Instant listed = log->listed_times.items[i];
        bool is_earlier = instant_compare(listed, time) < 0;
        if (is_earlier && (!has_earlier || instant_compare(listed, *last) > 0))
            *last = listed;
        has_earlier |= is_earlier;
        has_later |= !is_earlier;
    }
    return has_later;
}

bool schema_log_last_file_before(SchemaLog *log, Store *store, const char *directory, Instant time,
                                 Instant *last, Error *error) {
    if (log->listed && strcmp(log->listed, directory) == 0 && find_last_before(log, time, last))
        return true;
    StoreRequest list = {STORE_LIST,           directory,
                         .details = true,      .visit = note_time,
                         .visit_context = log, .keeps_turn = true};
    log->listed_times.count = 0;
    bool ok = store_run_all(store, &list, 1, error);
    store_request_free(&list);
    log->listed = ok ? arena_copy(&log->memory, bytes_of_text(directory)) : NULL;
    find_last_before(log, time, last);
    return ok;
}

SchemaLog *schema_log_of(Manifest *base, Error *error) {
    if (base->schema_log)
        return base->schema_log;
    SchemaLog *log = calloc(1, sizeof *log);
    if (!log || pthread_mutex_init(&log->lock, NULL) != 0) {
        free(log);
        fail_no_memory(error);
        return NULL;
    }
    const char *slash = strrchr(base->key, '/');
    Version named;
    log->old_naming = slash && version_name_parse(slash + 1, &named) && named.old_naming;
    if (add_version(log, base->message->version, base, error) && find_anchors(log, base, error))
        return base->schema_log = log;
    schema_log_free(log);
    return NULL;
}

void schema_log_free(SchemaLog *log) {
    if (!log)
        return;
    pthread_mutex_destroy(&log->lock);
    VECTOR_FREE(&log->versions);
    VECTOR_FREE(&log->anchors);
    VECTOR_FREE(&log->listed_times);
    arena_free(&log->memory);
    free(log);
}
