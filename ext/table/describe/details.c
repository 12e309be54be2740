// Sums up a transaction by a table of rules. It is read through a window and never decoded whole,
// because it repeats every fragment that it touched.
#include "table/describe/details.h"

#include "transaction.pb-c.h"
#include "util/message.h"

#include <inttypes.h>
#include <stdio.h>
#include <uuid/uuid.h>

// The shapes from SHAPE_FIRST_ARRAY on are arrays, and those from SHAPE_FIRST_OBJECT on objects.
typedef enum {
    SHAPE_NUMBER,
    SHAPE_BOOLEAN,
    SHAPE_TEXT,
    SHAPE_USER_TEXT,
    SHAPE_COUNT,        // of messages
    SHAPE_PACKED_COUNT, // of numbers
    SHAPE_ROWS,         // the physical rows of fragments
    SHAPE_GROUP_OLD,    // a count of the old fragments in the groups of a rewrite
    SHAPE_GROUP_NEW,
    SHAPE_COLUMN_NAMES,
    SHAPE_INDEX_NAMES,
    SHAPE_BASE_PATHS,
    SHAPE_TEXTS,
    SHAPE_MARKS,
    SHAPE_ENTRIES,
    SHAPE_USER_ENTRIES,
    SHAPE_MAP_UPDATE,
    SHAPE_FIELD_UPDATES,
    SHAPE_FIRST_ARRAY = SHAPE_COLUMN_NAMES,
    SHAPE_FIRST_OBJECT = SHAPE_MARKS,
} Shape;

typedef struct {
    unsigned operation; // 0 for a field of the transaction itself
    unsigned field;
    const char *name;
    Shape shape;
    unsigned old_field; // where earlier releases counted the same; 0 if nowhere
} Rule;

static const Rule rules[] = {
    {0, 1, "read_version", SHAPE_NUMBER},
    {100, 1, "new_fragments", SHAPE_COUNT},
    {100, 1, "rows_written", SHAPE_ROWS},
    {101, 3, "predicate", SHAPE_USER_TEXT},
    {101, 1, "updated_fragments", SHAPE_COUNT},
    {101, 2, "removed_fragments", SHAPE_PACKED_COUNT},
    {102, 1, "new_fragments", SHAPE_COUNT},
    {102, 1, "rows_written", SHAPE_ROWS},
    {102, 2, "columns", SHAPE_COLUMN_NAMES},
    {103, 1, "new_indexes", SHAPE_INDEX_NAMES},
    {103, 2, "removed_indexes", SHAPE_INDEX_NAMES},
    {104, 3, "removed_fragments", SHAPE_GROUP_OLD, 1},
    {104, 3, "new_fragments", SHAPE_GROUP_NEW, 2},
    {104, 4, "rewritten_indexes", SHAPE_COUNT},
    {105, 2, "columns", SHAPE_COLUMN_NAMES},
    {106, 1, "restored_version", SHAPE_NUMBER},
    {107, 1, "reserved_fragments", SHAPE_NUMBER},
    {108, 3, "new_fragments", SHAPE_COUNT},
    {108, 3, "rows_written", SHAPE_ROWS},
    {108, 2, "updated_fragments", SHAPE_COUNT},
    {108, 1, "removed_fragments", SHAPE_PACKED_COUNT},
    {108, 5, "compacted", SHAPE_MARKS},
    {109, 1, "columns", SHAPE_COLUMN_NAMES},
    {110, 6, "config", SHAPE_MAP_UPDATE},
    {110, 7, "table_metadata", SHAPE_MAP_UPDATE},
    {110, 8, "schema_metadata", SHAPE_MAP_UPDATE},
    {110, 9, "field_metadata", SHAPE_FIELD_UPDATES},
    {110, 1, "config", SHAPE_ENTRIES},
    {110, 2, "removed_config", SHAPE_TEXTS},
    {110, 3, "schema_metadata", SHAPE_ENTRIES},
    {111, 1, "replaced_files", SHAPE_COUNT},
    {112, 1, "compacted", SHAPE_MARKS},
    {113, 1, "shallow", SHAPE_BOOLEAN},
    {113, 4, "source", SHAPE_TEXT},
    {113, 2, "source_ref", SHAPE_TEXT},
    {113, 3, "source_version", SHAPE_NUMBER},
    {113, 5, "branch", SHAPE_TEXT},
    {114, 1, "new_base_paths", SHAPE_BASE_PATHS},
    {115, 1, "updated_fragments", SHAPE_COUNT},
    {0, 4, "properties", SHAPE_USER_ENTRIES},
};

enum {
    FRAGMENT_PHYSICAL_ROWS = WIRE_TAG(4, WIRE_VARINT),
    GROUP_OLD_FRAGMENT = WIRE_TAG(1, WIRE_BYTES),
    GROUP_NEW_FRAGMENT = WIRE_TAG(2, WIRE_BYTES),
};

typedef struct {
    Window *file;
    JsonWriter *json;
    Arena scratch;
    uint64_t total; // of the rule at hand, if it gives a number
} Summary;

static bool add_nested(Summary *summary, Bytes message, uint64_t tag, Error *error) {
    WireField field;
    for (Bytes content; message.size;) {
        if (!wire_take(&message, &field, &content))
            return window_damaged(summary->file, "not a valid Transaction message", error);
        if (field.tag == tag)
            summary->total += tag == FRAGMENT_PHYSICAL_ROWS ? field.value : 1;
    }
    return true;
}

// An entry without a value removes its key.
static void put_update(JsonWriter *json, const Pb__MapUpdate *update) {
    for (size_t i = 0; update && i < update->n_entries; i++) {
        const Pb__Entry *entry = update->entries[i];
        if (entry->has_value)
            json_put_bytes(json, entry->key, message_bytes(entry->value));
        else
            json_put_null(json, entry->key);
    }
}

static void put_message(JsonWriter *json, Shape shape, const void *message) {
    const Pb__Field *field = message;
    const Pb__ShardGeneration *mark = message;
    const Pb__FieldUpdate *update = message;
    const Pb__Entry *entry = message;
    char name[37];
    switch (shape) {
    case SHAPE_COLUMN_NAMES:
        if (field->parent_id < 0)
            json_put_text(json, NULL, field->name);
        break;
    case SHAPE_INDEX_NAMES:
        json_put_text(json, NULL, ((const Pb__Index *)message)->name);
        break;
    case SHAPE_BASE_PATHS:
        json_put_text(json, NULL, ((const Pb__BasePath *)message)->path);
        break;
    case SHAPE_MARKS:
        if (mark->shard_id && mark->shard_id->uuid.len == sizeof(uuid_t)) {
            uuid_unparse_lower(mark->shard_id->uuid.data, name);
            json_put_unsigned(json, name, mark->generation);
        }
        break;
    case SHAPE_MAP_UPDATE:
        put_update(json, message);
        break;
    case SHAPE_FIELD_UPDATES:
        snprintf(name, sizeof name, "%" PRId32, update->field_id);
        json_begin_object(json, name);
        put_update(json, update->update);
        json_end_object(json);
        break;
    default:
        json_put_bytes(json, entry->key, message_bytes(entry->value));
    }
}

static bool add_content(Summary *summary, const Rule *rule, Bytes content, Error *error) {
    static const ProtobufCMessageDescriptor *const descriptors[] = {
        [SHAPE_COLUMN_NAMES] = &pb__field__descriptor,
        [SHAPE_INDEX_NAMES] = &pb__index__descriptor,
        [SHAPE_BASE_PATHS] = &pb__base_path__descriptor,
        [SHAPE_MARKS] = &pb__shard_generation__descriptor,
        [SHAPE_ENTRIES] = &pb__entry__descriptor,
        [SHAPE_USER_ENTRIES] = &pb__entry__descriptor,
        [SHAPE_MAP_UPDATE] = &pb__map_update__descriptor,
        [SHAPE_FIELD_UPDATES] = &pb__field_update__descriptor,
    };
    switch (rule->shape) {
    case SHAPE_TEXT:
    case SHAPE_USER_TEXT:
    case SHAPE_TEXTS:
        json_put_bytes(summary->json, rule->shape == SHAPE_TEXTS ? NULL : rule->name, content);
        return true;
    case SHAPE_PACKED_COUNT:
        for (size_t i = 0; i < content.size; i++)
            summary->total += content.data[i] < 0x80;
        return true;
    case SHAPE_ROWS:
        return add_nested(summary, content, FRAGMENT_PHYSICAL_ROWS, error);
    case SHAPE_GROUP_OLD:
        return add_nested(summary, content, GROUP_OLD_FRAGMENT, error);
    case SHAPE_GROUP_NEW:
        return add_nested(summary, content, GROUP_NEW_FRAGMENT, error);
    default:
        arena_reset(&summary->scratch);
        const void *message =
            message_decode(descriptors[rule->shape], content, &summary->scratch, error);
        if (message)
            put_message(summary->json, rule->shape, message);
        return message || fail_in_object(error, summary->file->store, summary->file->key);
    }
}

// `end` is where the field's content ends.
static bool add_field(Summary *summary, const Rule *rule, WireField field, uint64_t end,
                      Error *error) {
    Bytes view;
    if (rule->shape == SHAPE_NUMBER || rule->shape == SHAPE_BOOLEAN)
        summary->total = field.value;
    else if (rule->shape == SHAPE_COUNT || (field.tag & 7) != WIRE_BYTES)
        summary->total++;
    else
        return window_view(summary->file, end - field.length, field.length, &view, error) &&
               add_content(summary, rule, (Bytes){view.data, field.length}, error);
    return true;
}

// A number is always written. Text, an array or an object is left out if there is none.
static bool apply_rule(Summary *summary, const Rule *rule, FileSpan span, Error *error) {
    JsonWriter *json = summary->json;
    bool is_object = rule->shape >= SHAPE_FIRST_OBJECT, is_begun = false;
    summary->total = 0;
    for (uint64_t offset = span.start; offset < span.end;) {
        WireField field;
        if (!window_step(summary->file, &offset, span.end, &field, error))
            return false;
        summary->total += field.tag >> 3 == rule->old_field;
        if (field.tag >> 3 != rule->field)
            continue;
        if (rule->shape >= SHAPE_FIRST_ARRAY && !is_begun) {
            (is_object ? json_begin_object : json_begin_array)(json, rule->name);
            is_begun = true;
        }
        if (!add_field(summary, rule, field, offset, error))
            return false;
    }
    if (is_begun)
        (is_object ? json_end_object : json_end_array)(json);
    else if (rule->shape == SHAPE_BOOLEAN)
        json_put_bool(json, rule->name, summary->total);
    else if (rule->shape < SHAPE_FIRST_ARRAY && rule->shape != SHAPE_TEXT &&
             rule->shape != SHAPE_USER_TEXT)
        json_put_unsigned(json, rule->name, summary->total);
    return true;
}

bool transaction_details(Manifest *manifest, bool with_user_text, JsonWriter *json, Error *error) {
    StoredTransaction transaction = {0};
    bool ok = manifest_transaction(manifest, &transaction, error);
    if (ok && transaction.file) {
        Summary summary = {transaction.file, json};
        json_begin_object(json, NULL);
        for (const Rule *rule = rules; ok && rule < rules + COUNT_OF(rules); rule++) {
            bool is_user_text = rule->shape == SHAPE_USER_TEXT || rule->shape == SHAPE_USER_ENTRIES;
            if ((!rule->operation || rule->operation == transaction.operation) &&
                (with_user_text || !is_user_text))
                ok = apply_rule(&summary, rule,
                                rule->operation ? transaction.content : transaction.whole, error);
        }
        json_end_object(json);
        arena_free(&summary.scratch);
    }
    window_close(&transaction.own_file);
    return ok;
}
