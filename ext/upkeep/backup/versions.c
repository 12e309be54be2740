// Copies what a version refers to. Files in base paths come into the table's own directories, so
// the manifest of a clone or a branch is written anew to say so.
#include "upkeep/backup/parts.h"

#include "census/census.h"
#include "table/references.h"
#include "util/message.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>

#define FLAG_BASE_PATHS FLAG_BIT(4)
#define FLAG_TAGGED_REUSE FLAG_BIT(10)

enum {
    FOOTER_BYTES = 16,
    POSITION_BYTES = 8
};

typedef struct {
    State *state;
    Manifest *manifest;
    bool has_blobs;
    FileSet files;
} Copying;

// The blobs of NAME.lance are in NAME/.
static bool want_blobs(FileSet *files, StoreCopy data, Error *error) {
    size_t suffix = strlen(DATA_FILE_SUFFIX);
    if (!text_ends_with(data.key, DATA_FILE_SUFFIX))
        return true;
    data.from.key =
        arena_printf(&files->memory, "%.*s/", (int)(strlen(data.from.key) - suffix), data.from.key);
    data.key = arena_printf(&files->memory, "%.*s/", (int)(strlen(data.key) - suffix), data.key);
    data.is_optional = true;
    return files_want_directory(files, data, error);
}

static bool want_reference(void *context, const Reference *reference, Error *error) {
    Copying *copying = context;
    FileSet *files = &copying->files;
    StoredFile file;
    if (reference->kind == REFERENCE_NOT_UNDERSTOOD) {
        fail_unsupported(error, "it has a deletion file of a kind that we do not know");
        return fail_in_manifest(error, copying->manifest);
    }
    if (!bases_locate(&copying->state->bases, copying->manifest, reference->place, &files->memory,
                      &file, error))
        return false;
    StoreCopy copy = {{file.store, file.key, reference->size},
                      file_place_key((Bytes){0}, reference->place, &files->memory),
                      reference->may_be_absent};
    if (!copy.key)
        return fail_no_memory(error);
    if (reference->kind == REFERENCE_INDEX_DIRECTORY) {
        copy.is_optional |= reference->index->n_files > 0;
        return files_want_directory(files, copy, error);
    }
    return files_want(files, copy, error) &&
           (reference->kind != REFERENCE_DATA || !copying->has_blobs ||
            want_blobs(files, copy, error));
}

static bool want_whole(Copying *copying, const char *directory, Error *error) {
    return files_want_directory(
        &copying->files, (StoreCopy){{copying->state->source, directory}, directory, true}, error);
}

// Only rows name a managed blob, and it may lie beside a data file that has gone. Only the details
// of an index name the files of tagged transitions.
static bool want_unnamed(Copying *copying, Error *error) {
    const Pb__Manifest *message = copying->manifest->message;
    bool is_managed = message->reader_flags & FLAG_MANAGED_BLOBS && copying->has_blobs;
    bool has_transitions = message->reader_flags & FLAG_TAGGED_REUSE;
    if (!flags_are_understood(message) ||
        (message->n_base_paths && (is_managed || has_transitions))) {
        fail_unsupported(error, "its feature flags allow for files that a backup cannot find");
        return fail_in_manifest(error, copying->manifest);
    }
    return (!is_managed || (want_whole(copying, BLOBS_DIRECTORY, error) &&
                            want_whole(copying, DATA_DIRECTORY, error))) &&
           (!has_transitions || want_whole(copying, REUSE_DIRECTORY, error));
}

static bool want_transaction(Copying *copying, Error *error) {
    FilePlace place = transaction_file_place(copying->manifest->message->transaction_file);
    if (!file_place_is_valid(place))
        return true;
    const char *key = file_place_key((Bytes){0}, place, &copying->files.memory);
    return key ? files_want(&copying->files, (StoreCopy){{copying->state->source, key}, key, true},
                            error)
               : fail_no_memory(error);
}

static void forget_base(Pb__DataFile *file) {
    if (file)
        file->has_base_id = false;
}

// An external blob may be named by a base path, so a table with blobs goes on declaring them.
static void forget_bases(Pb__Manifest *message, bool has_blobs) {
    for (size_t i = 0; i < message->n_fragments; i++) {
        Pb__Fragment *fragment = message->fragments[i];
        for (size_t j = 0; j < fragment->n_files; j++)
            forget_base(fragment->files[j]);
        for (size_t j = 0; j < fragment->n_overlays; j++)
            forget_base(fragment->overlays[j]->file);
        if (fragment->deletion_file)
            fragment->deletion_file->has_base_id = false;
    }
    message->branch = NULL;
    if (has_blobs)
        return;
    message->n_base_paths = 0;
    message->reader_flags &= ~FLAG_BASE_PATHS;
    message->writer_flags &= ~FLAG_BASE_PATHS;
}

static uint64_t append_section(const ProtobufCMessage *message, Buffer *out) {
    uint64_t start = out->size;
    buffer_append_u32(out, (uint32_t)protobuf_c_message_get_packed_size(message));
    message_encode(message, out);
    return start;
}

// What lies before the message stays in its place, so every offset into it is still right.
static bool make_standalone(Copying *copying, Buffer *content, Error *error) {
    Arena *memory = &copying->files.memory;
    uint8_t footer[FOOTER_BYTES];
    Bytes tail, encoded;
    const Pb__IndexSection *indices;
    bool is_whole =
        bytes_slice(buffer_bytes(content), content->size - FOOTER_BYTES, FOOTER_BYTES, &tail);
    uint64_t start = is_whole ? load_u64(tail.data) : 0, body = start + sizeof(uint32_t);
    if (!is_whole ||
        !bytes_slice(buffer_bytes(content), body, content->size - FOOTER_BYTES - body, &encoded))
        return fail(error, "damaged: it changed as it was read");
    memcpy(footer, tail.data, sizeof footer);
    Pb__Manifest *message = message_decode(&pb__manifest__descriptor, encoded, memory, error);
    if (!message || !manifest_indices(copying->manifest, &indices, error))
        return false;
    Pb__IndexSection section = *indices;
    Pb__Index *entries = ARENA_ARRAY(memory, Pb__Index, section.n_indices + 1);
    section.indices = ARENA_ARRAY(memory, Pb__Index *, section.n_indices + 1);
    if (!entries || !section.indices)
        return fail_no_memory(error);
    for (size_t i = 0; i < section.n_indices; i++) {
        entries[i] = *indices->indices[i];
        entries[i].has_base_id = false;
        section.indices[i] = &entries[i];
    }
    forget_bases(message, copying->has_blobs);
    buffer_truncate(content, start);
    if (message->has_index_section)
        message->index_section = append_section(&section.base, content);
    buffer_append_u64(content, append_section(&message->base, content));
    buffer_append(content, footer + POSITION_BYTES, sizeof footer - POSITION_BYTES);
    return buffer_check(content, error);
}

// A cleanup of ours takes the manifest before any file, so what was listed before this was whole.
static bool keep_manifest(Copying *copying, Error *error) {
    State *state = copying->state;
    const Manifest *manifest = copying->manifest;
    const StoreInfo *held = destination_find(state->to, manifest->key);
    VersionCopy *copy = VECTOR_PUSH(&state->versions);
    StoreInfo info;
    if (!copy || !(copy->key = arena_copy(&state->memory, bytes_of_text(manifest->key))))
        return fail_no_memory(error);
    copy->number = manifest->message->version;
    if (held) {
        copy->size = held->size;
        return destination_check_same(state->to, manifest, error) &&
               store_stat(state->source, manifest->key, &info, error);
    }
    bool ok =
        store_read(state->source, manifest->key, LIMIT_MANIFEST_BYTES, &copy->content, error) &&
        ((!manifest->message->n_base_paths && !manifest->message->branch) ||
         make_standalone(copying, &copy->content, error) || fail_in_manifest(error, manifest));
    copy->size = copy->content.size;
    return ok;
}

bool version_copy(State *state, Manifest *manifest, Error *error) {
    Copying copying = {state, manifest, .files = {state->to}};
    Schema schema = {0};
    bool ok = manifest_check_version(manifest, error) && manifest_schema(manifest, &schema, error);
    for (size_t i = 0; ok && i < schema.field_count; i++)
        copying.has_blobs |= field_has_blobs(&schema.fields[i]);
    ok = ok && want_unnamed(&copying, error) && want_transaction(&copying, error) &&
         references_walk(manifest, want_reference, &copying, error) &&
         files_list_directories(&copying.files, error) && keep_manifest(&copying, error) &&
         files_copy(&copying.files, error);
    files_free(&copying.files);
    return ok;
}

const VersionCopy *version_find(const State *state, uint64_t number) {
    for (size_t i = 0; i < state->versions.count; i++)
        if (state->versions.items[i].number == number)
            return &state->versions.items[i];
    return NULL;
}

bool version_copy_by_number(State *state, uint64_t number, Error *error) {
    char at[sizeof "18446744073709551615"];
    Manifest manifest = {0};
    snprintf(at, sizeof at, "%" PRIu64, number);
    bool ok = version_find(state, number) ||
              (table_open(state->source, at, TABLE_READ, &manifest, error) &&
               version_copy(state, &manifest, error));
    manifest_close(&manifest);
    return ok;
}
