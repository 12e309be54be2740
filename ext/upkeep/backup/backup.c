// Finds out whether anything is new, and tries for a consistent state until it has one.
#include "upkeep/backup/parts.h"

#include "table/paths.h"
#include "util/text.h"

#include <inttypes.h>

enum {
    MOST_TRIES = 200
};

typedef struct {
    Fingerprint files;
    bool says_too_little; // files lie behind a link, or are of an unfinished backup
    BackupResult *result;
} Survey;

static bool note_file(void *context, const StoreEntry *entry, Error *error) {
    (void)error;
    Survey *survey = context;
    const int64_t facts[] = {(int64_t)entry->info.size, entry->info.modified.seconds,
                             entry->info.modified.nanos};
    Version version;
    fingerprint_add(&survey->files, entry->name, (Bytes){(const uint8_t *)facts, sizeof facts});
    survey->says_too_little |= entry->is_directory || same_text(entry->name, EARLIER_BACKUP_KEY);
    if (text_starts_with(entry->name, VERSIONS_DIRECTORY) &&
        version_name_parse(entry->name + strlen(VERSIONS_DIRECTORY), &version))
        survey->result->version = size_max(survey->result->version, version.number);
    survey->result->branches +=
        text_starts_with(entry->name, BRANCHES_DIRECTORY) && text_ends_with(entry->name, ".json");
    return true;
}

// Only tags change under their names, and a store's times can be too coarse to show that.
static bool survey_source(Store *source, Survey *survey, Error *error) {
    StoreRequest list = {STORE_LIST,         "",
                         .recursive = true,  .details = true,
                         .visit = note_file, .visit_context = survey};
    RefList tags = {0};
    bool ok = store_run_all(source, &list, 1, error) && refs_list(source, REF_TAG, &tags, error);
    for (size_t i = 0; ok && i < tags.count; i++)
        fingerprint_add(&survey->files, tags.items[i].name, tags.items[i].content);
    fingerprint_add(&survey->files, "", bytes_of_text(source->location));
    refs_free(&tags);
    store_request_free(&list);
    return ok;
}

static bool lies_within(const Store *inner, const Store *outer) {
    size_t length = strlen(outer->location);
    return strncmp(inner->location, outer->location, length) == 0 &&
           (!inner->location[length] || inner->location[length] == '/');
}

static bool copy_tagged(State *state, Error *error) {
    size_t kept = 0;
    for (size_t i = 0; i < state->tags.count; i++) {
        Ref tag = state->tags.items[i];
        if (tag.error)
            return fail(error, "%s", tag.error);
        if (tag.branch || text_starts_with(tag.name, RESTORE_TAG_PREFIX))
            continue;
        if (!version_copy_by_number(state, tag.version, error))
            return fail_within(error, "the tag '%s'", tag.name);
        state->tags.items[kept++] = tag;
    }
    state->tags.count = kept;
    return true;
}

// The tags come first, so that none names a version later than the latest.
static bool gather(State *state, Error *error) {
    Destination *to = state->to;
    if (!backup_check_finished(state->source, error) ||
        !refs_list(state->source, REF_TAG, &state->tags, error) ||
        !snapshot_open(state->source, NULL, TABLE_READ, &state->latest, error) ||
        !snapshot_check_mem_wal(state->latest, error) ||
        !mem_wal_index_read(&state->latest->manifest, &state->mem_wal, error))
        return false;
    to->is_claimed = to->is_claimed || destination_claim(to, state->latest, error);
    return to->is_claimed && version_copy(state, &state->latest->manifest, error) &&
           copy_tagged(state, error) && (!state->mem_wal.details || shards_copy(state, error));
}

static void state_free(State *state) {
    for (size_t i = 0; i < state->versions.count; i++)
        buffer_free(&state->versions.items[i].content);
    for (size_t i = 0; i < state->shards.count; i++) {
        ShardCopy *shard = &state->shards.items[i];
        for (size_t j = 0; j < shard->entries.count; j++) {
            buffer_free(&shard->entries.items[j].content);
            buffer_free(&shard->entries.items[j].stand_in);
        }
        VECTOR_FREE(&shard->entries);
    }
    VECTOR_FREE(&state->versions);
    VECTOR_FREE(&state->shards);
    refs_free(&state->tags);
    snapshot_release(state->latest);
    bases_free(&state->bases);
    retention_free(&state->retention);
    inheritance_free(&state->inheritance);
    arena_free(&state->memory);
    *state = (State){state->source, state->to};
}

// What is missing twice in a row, under the same version, was not taken by upkeep.
static bool gather_until_whole(void *context, Error *error) {
    State *state = context;
    Error before = {0};
    uint64_t version_before = 0;
    state_free(state);
    for (int tries = 1; !gather(state, error); tries++) {
        uint64_t version = state->latest ? snapshot_version(state->latest) : 0;
        if (error->kind != ERROR_ABSENT ||
            (version == version_before && strcmp(error->message, before.message) == 0))
            return false;
        if (tries == MOST_TRIES)
            return fail_within(error, "the table was not whole in any of %d tries", MOST_TRIES);
        before = *error;
        version_before = version;
        state_free(state);
    }
    return true;
}

bool table_back_up(Store *source, Store *destination, bool may_delete, BackupResult *result,
                   Error *error) {
    Destination to = {destination, result, may_delete};
    State state = {source, &to};
    Survey survey = {.result = result};
    bool is_current = false;
    *result = (BackupResult){0};
    if (lies_within(source, destination) || lies_within(destination, source))
        return fail(error, "%s and %s overlap, so one cannot be a backup of the other", source->uri,
                    destination->uri);
    bool ok = survey_source(source, &survey, error) &&
              destination_look(&to, survey.files, &is_current, error);
    if (ok && (!is_current || survey.says_too_little)) {
        ok = read_between_backups(source, gather_until_whole, &state, error) &&
             state_publish(&state, error) &&
             destination_finish(&to, &state.latest->manifest, survey.files, error);
        result->version = ok ? snapshot_version(state.latest) : 0;
    }
    state_free(&state);
    destination_free(&to);
    return ok;
}
