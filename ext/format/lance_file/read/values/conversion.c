// Turns JSONB into text, and follows the descriptions of blobs to their bytes.
#include "format/lance_file/read/values/conversion.h"

#include "columnar/value/jsonb.h"
#include "format/lance_file/read/values/append.h"

enum {
    KIND_IN_FILE,
    KIND_SHARED_FILE,
    KIND_OWN_FILE,
    KIND_EXTERNAL,
    KIND_MANAGED,
    KIND_MANAGED_IN_BASE,

    NULL_POSITION = 1, // with size 0, in version 2.0
    BRIDGED_GAP = 4096,
    MOST_REQUESTS = 64,
    JSON_GROWTH = 6 // a control character becomes \u00XX
};

static Field range_members[] = {{"position", "uint64", .type = {TYPE_UINT, 8}},
                                {"size", "uint64", .type = {TYPE_UINT, 8}}};
static Field object_members[] = {{"kind", "uint8", .type = {TYPE_UINT, 1}},
                                 {"position", "uint64", .type = {TYPE_UINT, 8}},
                                 {"size", "uint64", .type = {TYPE_UINT, 8}},
                                 {"blob_id", "uint32", .type = {TYPE_UINT, 4}},
                                 {"uri", "string", .type = {TYPE_STRING}}};

const Field JSONB_FIELD = {"json", "json", .type = {TYPE_BINARY}};
const Field BLOB_RANGE_FIELD = {"blob", "blob", .type = {TYPE_STRUCT}, range_members,
                                COUNT_OF(range_members)};
const Field BLOB_OBJECT_FIELD = {"blob", "blob", .type = {TYPE_STRUCT}, object_members,
                                 COUNT_OF(object_members)};

bool conversion_set(Conversion *conversion, const Field *stored, Error *error) {
    column_free(&conversion->stored);
    return !stored || column_init(&conversion->stored, stored, error);
}

static bool append_json(Decoding *decoding, Bytes stored, Column *out, Error *error) {
    size_t start = out->values.size, most = JSON_GROWTH * stored.size + sizeof(uint64_t);
    if (!decoding_spend(decoding, most, 1, error) || !jsonb_to_text(stored, &out->values, error))
        return false;
    decoding->spent -= most - size_min(most, out->values.size - start + sizeof(uint64_t));
    uint64_t *end = column_extend_offsets(out, 1);
    if (!end)
        return fail_no_memory(error);
    *end = out->values.size;
    return column_add_slots(out, 1, NULL, 0, error);
}

static bool blame_blob(Error *error) {
    error_set_subject(error, SUBJECT_BLOB);
    return false;
}

static bool find_object(Decoding *decoding, const Conversion *conversion, size_t slot,
                        PendingBlob *blob, Error *error) {
    const Column *members = conversion->stored.children;
    uint64_t kind = column_integer(&members[0], slot);
    if (kind == KIND_EXTERNAL)
        return fail_unsupported(
            error, "a blob is external: it lies at a uri outside the table, which is never "
                   "followed; leave the column out, or read it with Lance");
    if (kind > KIND_MANAGED_IN_BASE || (kind != KIND_IN_FILE && !conversion->finder.find))
        return fail_unsupported(error, "blobs of kind %zu are not supported", (size_t)kind);
    if (kind == KIND_IN_FILE || !blob->range.size)
        return true;
    Bytes uri = column_bytes(&members[4], slot);
    if (uri.size > LIMIT_PATH_BYTES || (uri.size && memchr(uri.data, 0, uri.size)))
        return fail_damaged(error, "the name of a blob is not valid");
    BlobName name = {kind == KIND_MANAGED           ? BLOB_IN_TABLE
                     : kind == KIND_MANAGED_IN_BASE ? BLOB_IN_BASE
                                                    : BLOB_BESIDE_FILE,
                     (uint32_t)column_integer(&members[3], slot),
                     arena_copy(&decoding->blob_names, uri)};
    return (name.name || fail_no_memory(error)) &&
           conversion->finder.find(conversion->finder.context, name, &decoding->blob_names,
                                   &blob->store, &blob->key, error) &&
           decoding_spend(decoding, uri.size + strlen(blob->key), 1, error);
}

static bool append_blob(Decoding *decoding, const Conversion *conversion, size_t slot, Column *out,
                        Error *error) {
    const LanceFile *file = conversion->file;
    bool in_object = conversion->stored.field == &BLOB_OBJECT_FIELD;
    const Column *members = conversion->stored.children + in_object;
    Extent range = {column_integer(&members[0], slot), column_integer(&members[1], slot)};
    PendingBlob blob = {file->store, file->key, range, out, out->values.size};
    uint64_t kind = in_object ? column_integer(conversion->stored.children, slot) : KIND_IN_FILE;
    bool is_managed = kind == KIND_MANAGED || kind == KIND_MANAGED_IN_BASE;
    if ((!file->minor_version && !range.size && range.offset == NULL_POSITION) ||
        (is_managed && decoding->in_deleted_row))
        return append_nulls(decoding, 1, out, error);
    if (in_object && !find_object(decoding, conversion, slot, &blob, error))
        return blame_blob(error);
    uint64_t most = blob.key == file->key ? file->size : INT64_MAX;
    if (range.size && (range.offset > most || range.size > most - range.offset)) {
        fail_damaged(error, "a blob lies outside its file");
        return blame_blob(error);
    }
    if (!decoding_spend(decoding, range.size + sizeof blob, 1, error))
        return false;
    uint64_t *end = column_extend_offsets(out, 1);
    if (!end || !buffer_extend(&out->values, range.size) ||
        (range.size && !VECTOR_APPEND(&decoding->blobs, blob)))
        return fail_no_memory(error);
    *end = out->values.size;
    return column_add_slots(out, 1, NULL, 0, error);
}

bool conversion_append(Decoding *decoding, Conversion *conversion, size_t room, Column *out,
                       size_t *done, Error *error) {
    Column *stored = &conversion->stored;
    size_t spent = decoding->spent, slot = 0;
    bool ok;
    do {
        if (column_is_null(stored, slot))
            ok = append_nulls(decoding, 1, out, error);
        else if (stored->field == &JSONB_FIELD)
            ok = append_json(decoding, column_bytes(stored, slot), out, error);
        else
            ok = append_blob(decoding, conversion, slot, out, error);
    } while (++slot < stored->length && ok && decoding_room(decoding, spent, room));
    *done = slot;
    column_truncate(stored, 0);
    return ok;
}

static uint64_t end_of(const PendingBlob *blob) {
    return blob->range.offset + blob->range.size;
}

// Blobs that follow each other closely in one object share a request.
static size_t count_neighbours(const PendingBlob *blobs, size_t count) {
    size_t shared = 1;
    while (shared < count && blobs[shared].store == blobs->store &&
           strcmp(blobs[shared].key, blobs->key) == 0 &&
           blobs[shared].range.offset >= end_of(&blobs[shared - 1]) &&
           blobs[shared].range.offset - end_of(&blobs[shared - 1]) <= BRIDGED_GAP)
        shared++;
    return shared;
}

static bool deliver(const StoreRequest *request, const PendingBlob *blobs, size_t count,
                    Error *error) {
    *error = request->error;
    if (error->kind == ERROR_NONE && request->data.size != request->length) {
        fail_damaged(error, "a blob lies outside its file");
        fail_in_object(error, blobs->store, blobs->key);
    }
    if (error->kind != ERROR_NONE)
        return !error_ends_query(error) &&
               fail_within(error, "column \"%s\"", blobs->column->field->name);
    for (size_t i = 0; i < count; i++)
        memcpy(blobs[i].column->values.data + blobs[i].offset,
               request->data.data + (blobs[i].range.offset - request->offset), blobs[i].range.size);
    return true;
}

// One batch of requests, to the store of the first blob. It moves `*first` past those it served.
static bool fetch_some(const PendingBlob *blobs, size_t count, size_t *first,
                       StoreRequest *requests, Error *error) {
    Store *store = blobs[*first].store;
    size_t starts[MOST_REQUESTS + 1] = {*first}, used = 0;
    for (size_t at = *first; used < MOST_REQUESTS && at < count && blobs[at].store == store;) {
        const PendingBlob *blob = &blobs[at];
        at += count_neighbours(blob, count - at);
        requests[used] = (StoreRequest){STORE_READ, blob->key, .offset = blob->range.offset,
                                        .length = end_of(&blobs[at - 1]) - blob->range.offset};
        starts[++used] = at;
    }
    store_run(store, requests, used);
    bool ok = true;
    for (size_t i = 0; i < used; i++) {
        ok = ok && deliver(&requests[i], blobs + starts[i], starts[i + 1] - starts[i], error);
        store_request_free(&requests[i]);
    }
    *first = starts[used];
    return ok;
}

void conversion_drop_cut_blobs(Decoding *decoding, size_t first) {
    PendingBlob *blobs = decoding->blobs.items;
    size_t kept = first;
    for (size_t i = first; i < decoding->blobs.count; i++)
        if (blobs[i].offset + blobs[i].range.size <= blobs[i].column->values.size)
            blobs[kept++] = blobs[i];
    decoding->blobs.count = kept;
}

bool conversion_fetch_blobs(Decoding *decoding, Error *error) {
    const PendingBlob *blobs = decoding->blobs.items;
    size_t count = decoding->blobs.count;
    StoreRequest *requests = count ? calloc(MOST_REQUESTS, sizeof *requests) : NULL;
    bool ok = !count || requests || fail_no_memory(error);
    for (size_t first = 0; ok && first < count;)
        ok = interrupt_check(decoding->interrupt, error) &&
             (fetch_some(blobs, count, &first, requests, error) || blame_blob(error));
    free(requests);
    return ok;
}
