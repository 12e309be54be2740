// Decodes the details of an index, or failing those the header of its file.
#include "table/describe/index_details.h"

#include "format/lance_file/read/file.h"
#include "index_details.pb-c.h"
#include "table/bases.h"
#include "util/json_reader.h"
#include "util/message.h"

#include <strings.h>

#define DETAILS_SUFFIX "IndexDetails"

enum {
    FOOTER_SIZE = 16, // of a legacy file: an offset, two version numbers and the magic
    LAST_LEGACY_MINOR_VERSION = 2,
};

static const char *const metrics[] = {"l2", "cosine", "dot", "hamming"};

Bytes index_kind(const Pb__Any *details) {
    const char *dot = details ? strrchr(details->type_url, '.') : NULL;
    const char *name = dot ? dot + 1 : details ? details->type_url : "";
    Bytes kind = bytes_of_text(name);
    if (kind.size > strlen(DETAILS_SUFFIX) && text_ends_with(name, DETAILS_SUFFIX))
        kind.size -= strlen(DETAILS_SUFFIX);
    return kind;
}

bool index_is_kind(const Pb__Index *index, const char *name) {
    Bytes kind = index_kind(index->details);
    return kind.size == strlen(name) && strncasecmp((const char *)kind.data, name, kind.size) == 0;
}

static const char *metric_name(int32_t number) {
    return (uint32_t)number < COUNT_OF(metrics) ? metrics[number] : NULL;
}

static const char *vector_subtype(const Pb__VectorDetails *details) {
    static const char *const names[][2] = {{"IVF_FLAT", "IVF_HNSW_FLAT"},
                                           {"IVF_PQ", "IVF_HNSW_PQ"},
                                           {"IVF_SQ", "IVF_HNSW_SQ"},
                                           {"IVF_RQ", "IVF_HNSW_RQ"}};
    return names[details->product  ? 1
                 : details->scalar ? 2
                 : details->rabit  ? 3
                                   : 0][details->hnsw != NULL];
}

static bool describe_legacy_file(Window *file, uint64_t offset, Arena *arena,
                                 IndexDescription *description, Error *error) {
    Bytes view;
    if (!window_view(file, offset, sizeof(uint32_t), &view, error))
        return false;
    size_t size = load_u32(view.data);
    if (!window_view(file, offset + sizeof(uint32_t), size, &view, error))
        return false;
    const Pb__LegacyIndexFile *message =
        message_decode(&pb__legacy_index_file__descriptor, (Bytes){view.data, size}, arena, error);
    if (!message)
        return fail_in_object(error, file->store, file->key);
    for (size_t i = 0; message->vector && i < message->vector->n_stages; i++)
        if (message->vector->stages[i]->product)
            *description = (IndexDescription){"IVF_PQ", metric_name(message->vector->metric),
                                              &message->vector->stages[i]->product->base};
    return true;
}

static bool describe_lance_file(StoredFile stored, Arena *arena, IndexDescription *description,
                                Error *error) {
    LanceFile *file = NULL;
    const Schema *schema;
    JsonMember members[] = {{"type"}, {"distance_type"}};
    bool ok = lance_file_open(stored.store, stored.key, &file, error) &&
              lance_file_schema(file, &schema, error);
    for (size_t i = 0; ok && i < schema->metadata_count; i++)
        if (strcmp(schema->metadata[i]->key, VECTOR_INDEX_SETTING) == 0)
            ok = json_members_read(message_bytes(schema->metadata[i]->value), members,
                                   COUNT_OF(members), arena, error) ||
                 fail_in_object(error, stored.store, stored.key);
    lance_file_close(file);
    description->subtype = members[0].text;
    for (size_t i = 0; members[1].text && i < COUNT_OF(metrics); i++)
        if (strcasecmp(members[1].text, metrics[i]) == 0)
            description->metric = metrics[i];
    return ok;
}

static bool describe_file(StoredFile stored, Arena *arena, IndexDescription *description,
                          Error *error) {
    Window file = {0};
    Bytes footer;
    bool ok = window_open(&file, stored.store, stored.key, error) &&
              window_view(&file, file.info.size - size_min(file.info.size, FOOTER_SIZE),
                          FOOTER_SIZE, &footer, error);
    if (ok && load_u16(footer.data + 8) == 0 &&
        load_u16(footer.data + 10) <= LAST_LEGACY_MINOR_VERSION)
        ok = describe_legacy_file(&file, load_u64(footer.data), arena, description, error);
    else if (ok)
        ok = describe_lance_file(stored, arena, description, error);
    window_close(&file);
    return ok;
}

// Without details, only the presence of that file shows that it is a vector index.
static bool describe_old_vector_index(const Manifest *manifest, const Pb__Index *index,
                                      Arena *arena, IndexDescription *description, Error *error) {
    Bases bases = {0};
    StoredFile stored;
    FilePlace place = index_file_place(index, VECTOR_INDEX_FILE, arena);
    bool ok = bases_locate(&bases, manifest, place, arena, &stored, error) &&
              describe_file(stored, arena, description, error);
    bases_free(&bases);
    return ok || (!index->details && error->kind == ERROR_ABSENT);
}

bool index_describe(const Manifest *manifest, const Pb__Index *index, Arena *arena,
                    IndexDescription *description, Error *error) {
    static const struct {
        const char *kind;
        const ProtobufCMessageDescriptor *descriptor;
    } kinds[] = {
        {"Vector", &pb__vector_details__descriptor},
        {"Inverted", &pb__full_text_details__descriptor},
        {"ZoneMap", &pb__zone_map_details__descriptor},
        {"Json", &pb__json_details__descriptor},
        {"MinHashLsh", &pb__min_hash_details__descriptor},
    };
    *description = (IndexDescription){0};
    // Details without any byte say nothing, although l2 is the value of a field that is left out.
    if (!index->details || !index->details->value.len)
        return (index->details && !index_is_kind(index, "Vector")) ||
               describe_old_vector_index(manifest, index, arena, description, error);
    const void *details = NULL;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (index_is_kind(index, kinds[i].kind) &&
            !(details = message_decode(kinds[i].descriptor, message_bytes(index->details->value),
                                       arena, error)))
            return fail_in_manifest(error, manifest);
    description->parameters = details;
    if (details && index_is_kind(index, "Vector")) {
        description->subtype = vector_subtype(details);
        description->metric = metric_name(((const Pb__VectorDetails *)details)->metric);
    } else if (details && index_is_kind(index, "Json") &&
               ((const Pb__JsonDetails *)details)->target) {
        description->subtype =
            arena_copy(arena, index_kind(((const Pb__JsonDetails *)details)->target));
        return description->subtype || fail_no_memory(error);
    }
    return true;
}

static void put_unquoted(JsonWriter *json, const char *name, const char *text) {
    Bytes bytes = bytes_of_text(text);
    if (bytes.size >= 2 && text[0] == '"' && text[bytes.size - 1] == '"')
        bytes = (Bytes){bytes.data + 1, bytes.size - 2};
    json_put_bytes(json, name, bytes);
}

// A false boolean is left off the wire, so one that is absent is written too. The metric, which is
// the only signed number, and the target of a JSON index are in the description instead.
static void put_fields(const ProtobufCMessage *message, JsonWriter *json) {
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const void *value = (const char *)message + field->offset;
        const void *has_value = (const char *)message + field->quantifier_offset;
        if (field->type == PROTOBUF_C_TYPE_BOOL)
            json_put_bool(json, field->name, *(const protobuf_c_boolean *)value);
        else if (field->type == PROTOBUF_C_TYPE_UINT32 && *(const protobuf_c_boolean *)has_value)
            json_put_unsigned(json, field->name, load_u32(value));
        else if (field->type == PROTOBUF_C_TYPE_UINT64 && *(const protobuf_c_boolean *)has_value)
            json_put_unsigned(json, field->name, load_u64(value));
        else if (field->type == PROTOBUF_C_TYPE_STRING && *(char *const *)value)
            put_unquoted(json, field->name, *(char *const *)value);
        else if (field->type == PROTOBUF_C_TYPE_MESSAGE &&
                 field->descriptor != &pb__any__descriptor && *(ProtobufCMessage *const *)value)
            put_fields(*(ProtobufCMessage *const *)value, json);
    }
}

void index_parameters_write(const ProtobufCMessage *parameters, JsonWriter *json) {
    json_begin_object(json, NULL);
    put_fields(parameters, json);
    json_end_object(json);
}
