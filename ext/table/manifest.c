// Finds the sections of a manifest file and decodes them.
#include "table/manifest.h"

#include "table/history/schema_log.h"
#include "table/paths.h"
#include "table/versions.h"
#include "util/limits.h"
#include "util/message.h"

#include <inttypes.h>

enum {
    FOOTER_SIZE = 16,
    LENGTH_SIZE = 4,
    FRAGMENT_TAG = WIRE_TAG(2, WIRE_BYTES),
    FIRST_OPERATION = 100,
    LAST_OPERATION = 199
};

// Every section is a length and a message.
static bool find_section(Window *file, uint64_t offset, FileSpan *span, Error *error) {
    Bytes view;
    if (!window_view(file, offset, LENGTH_SIZE, &view, error))
        return false;
    *span = (FileSpan){offset + LENGTH_SIZE, offset + LENGTH_SIZE + load_u32(view.data)};
    return span->end <= file->info.size - FOOTER_SIZE ||
           window_damaged(file, "a section runs past the end of the file", error);
}

static bool find_message(Manifest *manifest, FileSpan *span, Error *error) {
    Window *file = &manifest->file;
    uint64_t size = file->info.size;
    if (size > LIMIT_MANIFEST_BYTES) {
        fail_over_limit(error, "over the manifest size limit of %zu GiB",
                        LIMIT_MANIFEST_BYTES / GIB);
        return fail_in_manifest(error, manifest);
    }
    Bytes footer;
    if (size < FOOTER_SIZE + LENGTH_SIZE) {
        window_damaged(file, size ? "too short to be a manifest" : "the manifest is empty", error);
        return false;
    }
    if (!window_view(file, size - FOOTER_SIZE, FOOTER_SIZE, &footer, error))
        return false;
    if (memcmp(footer.data + FOOTER_SIZE - 4, "LANC", 4) != 0) {
        window_damaged(file, "no LANC at the end, so it is cut short or no manifest", error);
        return false;
    }
    return find_section(file, load_u64(footer.data), span, error) &&
           (span->end == size - FOOTER_SIZE ||
            window_damaged(file, "the message does not end at the footer", error));
}

static bool keep_field(Manifest *manifest, FileSpan field, Error *error) {
    Bytes view;
    if (manifest->other_fields.size + (field.end - field.start) > LIMIT_MESSAGE_BYTES) {
        fail_over_limit(error,
                        "apart from its fragments, it is over the message size limit of %zu MiB",
                        LIMIT_MESSAGE_BYTES / MIB);
        return fail_in_manifest(error, manifest);
    }
    if (!window_view(&manifest->file, field.start, field.end - field.start, &view, error))
        return false;
    buffer_append(&manifest->other_fields, view.data, field.end - field.start);
    return buffer_check(&manifest->other_fields, error);
}

static bool decode(Manifest *manifest, Error *error) {
    FileSpan span;
    if (!find_message(manifest, &span, error))
        return false;
    for (uint64_t offset = span.start; offset < span.end;) {
        uint64_t start = offset;
        WireField field;
        if (!window_step(&manifest->file, &offset, span.end, &field, error))
            return false;
        if (field.tag == FRAGMENT_TAG) {
            if (manifest->fragment_count++ == 0)
                manifest->fragments_start = start;
            manifest->fragments_end = offset;
        } else if (!keep_field(manifest, (FileSpan){start, offset}, error)) {
            return false;
        }
    }
    manifest->message = message_decode(
        &pb__manifest__descriptor, buffer_bytes(&manifest->other_fields), &manifest->memory, error);
    return manifest->message || fail_in_manifest(error, manifest);
}

// Keeps the memory of the manifest that was open before.
static bool reset(Manifest *manifest, const char *key, Error *error) {
    schema_log_free(manifest->schema_log);
    *manifest = (Manifest){
        .file = manifest->file, .memory = manifest->memory, .other_fields = manifest->other_fields};
    buffer_truncate(&manifest->other_fields, 0);
    arena_reset(&manifest->memory);
    manifest->key = arena_copy(&manifest->memory, bytes_of_text(key));
    return manifest->key || fail_no_memory(error);
}

bool manifest_open(Store *store, const char *key, Manifest *manifest, Error *error) {
    return reset(manifest, key, error) &&
           window_open(&manifest->file, store, manifest->key, error) && decode(manifest, error);
}

bool manifest_open_from(Store *store, StoreRequest *request, Manifest *manifest, Error *error) {
    return reset(manifest, request->key, error) &&
           window_adopt(&manifest->file, store, manifest->key, request, error) &&
           decode(manifest, error);
}

void manifest_close(Manifest *manifest) {
    schema_log_free(manifest->schema_log);
    window_close(&manifest->file);
    buffer_free(&manifest->other_fields);
    arena_free(&manifest->memory);
    *manifest = (Manifest){0};
}

bool manifest_check_version(const Manifest *manifest, Error *error) {
    const char *slash = strrchr(manifest->key, '/');
    Version named;
    if (!version_name_parse(slash ? slash + 1 : manifest->key, &named) ||
        named.number == manifest->message->version)
        return true;
    fail(error, "damaged: it is named as version %" PRIu64 " but holds version %" PRIu64,
         named.number, manifest->message->version);
    return fail_in_manifest(error, manifest);
}

bool manifest_schema(Manifest *manifest, Schema *schema, Error *error) {
    const Pb__Manifest *message = manifest->message;
    return schema_build(message->fields, message->n_fields, message->schema_metadata,
                        message->n_schema_metadata, &manifest->memory, schema, error) ||
           fail_in_manifest(error, manifest);
}

static bool decode_indices(Manifest *manifest, Error *error) {
    FileSpan span = {0};
    Bytes view = {0};
    if (manifest->message->has_index_section &&
        (!find_section(&manifest->file, manifest->message->index_section, &span, error) ||
         !window_view(&manifest->file, span.start, span.end - span.start, &view, error)))
        return false;
    view.size = span.end - span.start;
    manifest->indices =
        message_decode(&pb__index_section__descriptor, view, &manifest->memory, error);
    return manifest->indices || fail_in_manifest(error, manifest);
}

bool manifest_indices(Manifest *manifest, const Pb__IndexSection **section, Error *error) {
    if (!manifest->indices && !decode_indices(manifest, error))
        return false;
    *section = manifest->indices;
    return true;
}

bool manifest_find_index(Manifest *manifest, const char *name, const Pb__Index **index,
                         Error *error) {
    const Pb__IndexSection *section;
    *index = NULL;
    if (!manifest_indices(manifest, &section, error))
        return false;
    for (size_t i = 0; i < section->n_indices && !*index; i++)
        if (strcmp(section->indices[i]->name, name) == 0)
            *index = section->indices[i];
    return true;
}

// There field 1 was a list of messages; now it is a number.
bool index_is_legacy_mem_wal(const Pb__Index *index) {
    return index->details && index->details->value.len > 0 &&
           index->details->value.data[0] == WIRE_TAG(1, WIRE_BYTES);
}

bool manifest_mem_wal(Manifest *manifest, const Pb__MemWalDetails **details, Error *error) {
    const Pb__Index *index;
    *details = NULL;
    if (!manifest_find_index(manifest, MEM_WAL_INDEX_NAME, &index, error))
        return false;
    if (!index)
        return true;
    if (!index->details)
        fail(error, "damaged: the MemWAL index has no details");
    else if (index_is_legacy_mem_wal(index))
        fail(error, "its MemWAL index has the unsupported design that Lance used before 2.0");
    else
        *details = message_decode(&pb__mem_wal_details__descriptor,
                                  message_bytes(index->details->value), &manifest->memory, error);
    return *details || fail_in_manifest(error, manifest);
}

static bool find_transaction(Manifest *manifest, StoredTransaction *transaction, Error *error) {
    const Pb__Manifest *message = manifest->message;
    if (message->has_newer_transaction_section || message->has_transaction_section) {
        uint64_t offset = message->has_newer_transaction_section
                              ? message->newer_transaction_section
                              : message->transaction_section;
        transaction->file = &manifest->file;
        return find_section(&manifest->file, offset, &transaction->whole, error);
    }
    if (!message->transaction_file[0])
        return true;
    const char *key =
        file_place_key(manifest_key_root(manifest->key),
                       transaction_file_place(message->transaction_file), &manifest->memory);
    if (!key)
        return fail_no_memory(error);
    if (!window_open(&transaction->own_file, manifest->file.store, key, error))
        return error->kind == ERROR_ABSENT;
    transaction->file = &transaction->own_file;
    transaction->whole.end = transaction->file->info.size;
    return true;
}

bool manifest_transaction(Manifest *manifest, StoredTransaction *transaction, Error *error) {
    if (!find_transaction(manifest, transaction, error))
        return false;
    FileSpan whole = transaction->whole;
    for (uint64_t offset = whole.start; offset < whole.end && !transaction->operation;) {
        WireField field;
        if (!window_step(transaction->file, &offset, whole.end, &field, error))
            return false;
        if (field.tag >> 3 >= FIRST_OPERATION && field.tag >> 3 <= LAST_OPERATION) {
            transaction->operation = field.tag >> 3;
            transaction->content = (FileSpan){offset - field.length, offset};
        }
    }
    return true;
}

bool manifest_operation(Manifest *manifest, uint64_t *operation, Error *error) {
    StoredTransaction transaction = {0};
    bool ok = manifest_transaction(manifest, &transaction, error);
    *operation = transaction.operation;
    window_close(&transaction.own_file);
    return ok;
}

const char *operation_name(uint64_t operation) {
    static const char *const names[] = {"Append",
                                        "Delete",
                                        "Overwrite",
                                        "CreateIndex",
                                        "Rewrite",
                                        "Merge",
                                        "Restore",
                                        "ReserveFragments",
                                        "Update",
                                        "Project",
                                        "UpdateConfig",
                                        "DataReplacement",
                                        "UpdateMemWalState",
                                        "Clone",
                                        "UpdateBases",
                                        "DataOverlay",
                                        "CompositeOperation"};
    uint64_t place = operation - FIRST_OPERATION;
    return place < COUNT_OF(names) ? names[place] : NULL;
}
