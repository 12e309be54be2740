// Collects the ways in which MemWAL is known to break lancedb, an old Lance, or our own writer.
#include "upkeep/create/parts.h"

#include "memwal/wal/schema.h"
#include "table/describe/release.h"
#include "table/history/schema_log.h"

enum {
    FIRST_RELEASE_UNHARMED = 8, // earlier ones panic in a commit or in compact_files
    FIRST_RELEASE_MAINTAINING_ALL = 14,
    RECENT_DAYS = 7,
    RECENT_VERSIONS = 100
};

// The lowest release of Lance among the table's recent writers.
typedef struct {
    bool is_known;
    LanceRelease release; // zero for one too old to name itself
    uint64_t version;     // that it committed
} OldestWriter;

static void note_writer(const Pb__Manifest *message, OldestWriter *oldest) {
    LanceRelease release;
    if ((lance_release_of(message->writer_version, &release) || !message->writer_version) &&
        (!oldest->is_known || release.major < oldest->release.major))
        *oldest = (OldestWriter){true, release, message->version};
}

// The last version of Lance's counts whatever its age. Ours say nothing about the owner.
static bool find_oldest_writer(Store *store, OldestWriter *oldest, Error *error) {
    History history = {0};
    Manifest manifest = {0};
    VersionReader reader = {store, NULL, &history.versions, true};
    int64_t recent = instant_now().seconds - (int64_t)RECENT_DAYS * SECONDS_PER_DAY;
    bool ok = table_history(store, NULL, &history, error);
    for (size_t i = 0; ok && i < size_min(history.versions.count, RECENT_VERSIONS); i++) {
        if (!version_reader_open(&reader, i, &manifest, error)) {
            ok = error->kind == ERROR_ABSENT; // a cleanup is under way
            break;
        }
        if (oldest->is_known && manifest_commit_time(manifest.message).seconds < recent)
            break;
        note_writer(manifest.message, oldest);
    }
    manifest_close(&manifest);
    version_reader_free(&reader);
    versions_free(&history.versions);
    return ok;
}

static void start_reason(Buffer *reasons) {
    buffer_append_text(reasons, reasons->size ? ". " : "");
}

static void check_key(const Schema *keyed, Buffer *reasons) {
    if (keyed->key_count)
        return;
    start_reason(reasons);
    buffer_append_text(reasons, "It has no primary key, so every query and merge_insert of lancedb "
                                "would fail; name one with 'key=COLUMNS'");
}

static void check_writer(OldestWriter oldest, Buffer *reasons) {
    LanceRelease release = oldest.release;
    if (!oldest.is_known || release.major >= FIRST_RELEASE_UNHARMED)
        return;
    start_reason(reasons);
    buffer_printf(reasons, "Its version %llu is by ", (unsigned long long)oldest.version);
    if (release.major || release.minor)
        buffer_printf(reasons, "Lance %lu.%lu.%lu", release.major, release.minor, release.patch);
    else
        buffer_append_text(reasons, "an early Lance");
    buffer_append_text(reasons, ", whose commits or compactions would fail; upgrade that writer");
}

// What lancedb can search: a fixed-size list of floats or bytes, or a list of those.
static bool is_vector(const Field *field) {
    if (field->type.kind == TYPE_LIST)
        field = field->children;
    return field->type.kind == TYPE_FIXED_LIST &&
           (field->children->type.kind == TYPE_FLOAT ||
            strcmp(field->children->logical_type, "uint8") == 0);
}

static void check_vector(const Schema *schema, const Field *column, const Pb__IndexSection *section,
                         OldestWriter oldest, Buffer *reasons) {
    bool is_indexed = false, is_named = false;
    for (size_t i = 0; i < section->n_indices; i++) {
        const Pb__Index *index = section->indices[i];
        if (index->n_fields > 0 && index->fields[0] == column->id) {
            is_indexed = true;
            is_named |= mem_wal_can_name_index(schema, index);
        }
    }
    bool needs_name = oldest.is_known && oldest.release.major < FIRST_RELEASE_MAINTAINING_ALL;
    if (is_indexed && (is_named || !needs_name))
        return;
    start_reason(reasons);
    buffer_printf(reasons, "Column '%s' has %s, so lancedb's searches of it would fail; %s",
                  column->name,
                  is_indexed ? "an index that Lance 13 cannot maintain" : "no vector index",
                  is_indexed ? "upgrade Lance" : "build one first");
}

static bool check_columns(const Snapshot *snapshot, Buffer *reasons, Error *error) {
    WalSchema *schema = NULL;
    bool is_writable = wal_schema_create(snapshot->manifest.message, &schema, error);
    wal_schema_free(schema);
    if (is_writable || error_ends_query(error))
        return is_writable;
    start_reason(reasons);
    buffer_printf(reasons, "No row could be written from SQL: %s", error->message);
    return true;
}

bool owner_check_unharmed(Snapshot *snapshot, const Schema *keyed, Error *error) {
    const Pb__IndexSection *section;
    OldestWriter oldest = {0};
    if (!manifest_indices(&snapshot->manifest, &section, error) ||
        !find_oldest_writer(snapshot->store, &oldest, error))
        return false;
    Buffer reasons = {0};
    check_key(keyed, &reasons);
    check_writer(oldest, &reasons);
    for (size_t i = 0; i < keyed->field_count; i++)
        if (is_vector(&keyed->fields[i]))
            check_vector(keyed, &keyed->fields[i], section, oldest, &reasons);
    bool ok = check_columns(snapshot, &reasons, error) && buffer_check(&reasons, error) &&
              (reasons.size == 0 ||
               fail(error,
                    "%s: MemWAL would break this table for those who use it. %.*s. To turn it "
                    "on all the same, add 'force=true'",
                    snapshot->store->uri, (int)reasons.size, (const char *)reasons.data));
    buffer_free(&reasons);
    return ok;
}
