// Applies a transaction to a manifest. What the transaction does not touch is copied as bytes.
#include "table/commit/next_version.h"

#include "table/flags.h"
#include "table/fragments.h"
#include "table/manifest_write.h"
#include "util/message.h"
#include "util/random.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdlib.h>

#define MEM_WAL_TYPE_URL "/lance.table.MemWalIndexDetails"

// Bits 0 to 5, 7, 8, 10 and 18: all that Lance 13 and 15 set unless they are asked for more.
#define COMMITTABLE_FLAGS ((uint64_t)0x405bf)
#define FLAG_DELETIONS FLAG_BIT(0)
#define FLAG_NO_TRANSACTION_FILE FLAG_BIT(5)

// Sets of the manifest's field numbers. A field in neither might be an offset into the old file.
#define FIELD(number) ((uint64_t)1 << (number))
#define SCHEMA_FIELD FIELD(1)
#define COPIED_FIELDS                                                                              \
    (SCHEMA_FIELD | FIELD(5) | FIELD(15) | FIELD(16) | FIELD(18) | FIELD(19) | FIELD(20))
#define RENEWED_FIELDS                                                                             \
    (FIELD(3) | FIELD(4) | FIELD(6) | FIELD(7) | FIELD(8) | FIELD(9) | FIELD(10) | FIELD(11) |     \
     FIELD(12) | FIELD(13) | FIELD(14) | FIELD(21) | FIELD(23))

typedef struct {
    const Change *change;
    ManifestContent content;
    Pb__IndexSection indices;
    Buffer carried;
    bool has_deletions;
    Arena memory;
} Draft;

// Appends the base's fields of the set `numbers` to `out`, and refuses one that is not known.
static bool copy_fields(const Manifest *base, uint64_t numbers, Buffer *out, Error *error) {
    for (Bytes rest = buffer_bytes(&base->other_fields); rest.size;) {
        const uint8_t *start = rest.data;
        WireField field = {0};
        Bytes content;
        uint64_t number = wire_take(&rest, &field, &content) ? field.tag >> 3 : 0;
        if (number >= 64 || !(FIELD(number) & (COPIED_FIELDS | RENEWED_FIELDS))) {
            fail(error, "unsupported manifest field %" PRIu64 ", which a commit might damage",
                 number);
            return fail_in_manifest(error, base);
        }
        if (FIELD(number) & numbers)
            buffer_append(out, start, (size_t)(rest.data - start));
    }
    return true;
}

static bool check_flags(const Manifest *base, Error *error) {
    const Pb__Manifest *message = base->message;
    uint64_t refused = (message->reader_flags | message->writer_flags) & ~COMMITTABLE_FLAGS;
    if (!refused)
        return true;
    Buffer names = {0};
    flags_describe(refused, &names);
    const char *text = buffer_text(&names);
    if (text)
        fail(error,
             "%s: version %" PRIu64 " has feature flags that are unsupported in a commit: %s",
             base->file.store->uri, message->version, text);
    else
        fail_no_memory(error);
    buffer_free(&names);
    return false;
}

// The legacy format is refused even where no rows are written. Lance's commits repair what its
// early releases got wrong in such tables, but not once the manifest names another writer.
bool next_version_data_format(const Manifest *base, DataFileVersion *version, Error *error) {
    const Pb__DataFormat *format = base->message->data_format;
    return data_file_version_parse(format ? format->version : "0.1", version, error) ||
           fail_within(error, "%s", base->file.store->uri);
}

bool next_version_check(Manifest *base, Error *error) {
    DataFileVersion version;
    return check_flags(base, error) && next_version_data_format(base, &version, error) &&
           flags_check_writer(base, error) && manifest_check_version(base, error) &&
           copy_fields(base, 0, NULL, error) &&
           (base->message->version < INT64_MAX ||
            fail(error, "%s: no version number is left", base->file.store->uri));
}

bool next_fragment_id(Manifest *base, uint64_t *id, Error *error) {
    const Pb__Manifest *message = base->message;
    *id = message->has_max_fragment_id ? (uint64_t)message->max_fragment_id + 1 : 0;
    // Old releases of Lance did not record the highest id.
    FragmentPosition position = {0};
    Fragment fragment;
    bool ok, found;
    while ((ok = fragments_next(base, &position, &fragment, &found, error)) && found)
        *id = size_max(*id, size_min(fragment.id, UINT32_MAX) + 1);
    return ok;
}

static bool encode_into(const ProtobufCMessage *message, Arena *arena, ProtobufCBinaryData *out) {
    out->len = protobuf_c_message_get_packed_size(message);
    out->data = arena_allocate(arena, out->len + 1);
    if (out->data)
        protobuf_c_message_pack(message, out->data);
    return out->data != NULL;
}

Pb__Index *mem_wal_entry_create(const Pb__MemWalDetails *details, uint64_t version, Arena *arena,
                                Error *error) {
    typedef struct {
        Pb__Index index;
        Pb__Any details;
        Pb__Uuid uuid;
        RandomUuid id;
    } Parts;
    Parts *parts = ARENA_ARRAY(arena, Parts, 1);
    if (parts)
        *parts = (Parts){PB__INDEX__INIT, PB__ANY__INIT, PB__UUID__INIT};
    if (!parts || !encode_into(&details->base, arena, &parts->details.value)) {
        fail_no_memory(error);
        return NULL;
    }
    if (!random_uuid(&parts->id, error))
        return NULL;
    parts->uuid.has_uuid = parts->details.has_value = true;
    parts->uuid.uuid = (ProtobufCBinaryData){sizeof parts->id.bytes, parts->id.bytes};
    parts->details.type_url = MEM_WAL_TYPE_URL;
    Pb__Index *index = &parts->index;
    Instant now = instant_now();
    index->uuid = &parts->uuid;
    index->name = MEM_WAL_INDEX_NAME;
    index->details = &parts->details;
    index->has_dataset_version = index->has_index_version = index->has_created_at_millis = true;
    index->dataset_version = version;
    index->created_at_millis = (uint64_t)now.seconds * 1000 + (uint64_t)now.nanos / 1000000;
    return index;
}

// A copy of an array of pointers, with room for `extra` more. NULL without memory.
static void *copy_pointers(const void *items, size_t count, size_t extra, Arena *arena) {
    void *copy = ARENA_ARRAY(arena, void *, count + extra + 1);
    if (copy && count)
        memcpy(copy, items, count * sizeof(void *));
    return copy;
}

static int compare_marks(const void *left, const void *right) {
    return bytes_compare(message_bytes((*(Pb__ShardGeneration *const *)left)->shard_id->uuid),
                         message_bytes((*(Pb__ShardGeneration *const *)right)->shard_id->uuid));
}

// Only the marks of the details change. Lance caches them by the entry's uuid, so that is new.
static bool raise_marks(Draft *draft, const Pb__Update *update, Error *error) {
    const Pb__MemWalDetails *before;
    if (!manifest_mem_wal(draft->change->base, &before, error))
        return false;
    if (!before)
        return fail(error, "MemWAL is not on");
    Pb__MemWalDetails details = *before;
    details.compacted =
        copy_pointers(update->compacted, update->n_compacted, before->n_compacted, &draft->memory);
    if (!details.compacted)
        return fail_no_memory(error);
    details.n_compacted = update->n_compacted;
    qsort(details.compacted, update->n_compacted, sizeof(void *), compare_marks);
    for (size_t i = 0; i < before->n_compacted; i++)
        if (!before->compacted[i]->shard_id ||
            !bsearch(&before->compacted[i], details.compacted, update->n_compacted, sizeof(void *),
                     compare_marks))
            details.compacted[details.n_compacted++] = before->compacted[i];
    Pb__Index **entry = draft->indices.indices;
    while (strcmp((*entry)->name, MEM_WAL_INDEX_NAME) != 0)
        entry++;
    *entry = mem_wal_entry_create(&details, draft->content.message.version, &draft->memory, error);
    return *entry != NULL;
}

static void append_fragment_header(size_t size, Buffer *out) {
    buffer_append_u8(out, WIRE_TAG(2, WIRE_BYTES));
    for (; size >= 0x80; size >>= 7)
        buffer_append_u8(out, (uint8_t)(size | 0x80));
    buffer_append_u8(out, (uint8_t)size);
}

static void append_fragment(Draft *draft, const Pb__Fragment *fragment) {
    append_fragment_header(pb__fragment__get_packed_size(fragment), &draft->carried);
    message_encode(&fragment->base, &draft->carried);
    draft->has_deletions |= fragment->deletion_file != NULL;
}

// The update lists the fragments that it removes and replaces in the manifest's order.
static bool carry_fragments(Draft *draft, const Pb__Update *update, Error *error) {
    FragmentPosition position = {0};
    Fragment fragment;
    size_t removed = 0, updated = 0;
    bool ok, found;
    while ((ok = fragments_next(draft->change->base, &position, &fragment, &found, error)) &&
           found) {
        if (removed < update->n_removed_fragment_ids &&
            update->removed_fragment_ids[removed] == fragment.id) {
            removed++;
        } else if (updated < update->n_updated_fragments &&
                   update->updated_fragments[updated]->id == fragment.id) {
            append_fragment(draft, update->updated_fragments[updated++]);
        } else {
            append_fragment_header(fragment.encoded.size, &draft->carried);
            buffer_append(&draft->carried, fragment.encoded.data, fragment.encoded.size);
            draft->has_deletions |= fragment.deletion_file.data != NULL;
        }
    }
    return ok &&
           ((removed == update->n_removed_fragment_ids && updated == update->n_updated_fragments) ||
            fail(error, "an update names a fragment that the version lacks"));
}

static bool apply_update(Draft *draft, const Pb__Update *update, Error *error) {
    Pb__Manifest *message = &draft->content.message;
    uint64_t next_id;
    if (!next_fragment_id(draft->change->base, &next_id, error) ||
        !carry_fragments(draft, update, error))
        return false;
    for (size_t i = 0; i < update->n_new_fragments; i++) {
        append_fragment(draft, update->new_fragments[i]);
        next_id = update->new_fragments[i]->id + 1;
    }
    if (next_id > UINT32_MAX)
        return fail(error, "no fragment id is left");
    message->has_max_fragment_id = next_id > 0;
    message->max_fragment_id = (uint32_t)(next_id - 1);
    if (!checked_add(message->next_row_id, draft->change->new_row_ids, &message->next_row_id))
        return fail(error, "no row id is left");
    return update->n_compacted == 0 || raise_marks(draft, update, error);
}

static bool carry_indices(Draft *draft, const Pb__CreateIndex *create, Error *error) {
    const Pb__IndexSection *before;
    if (!manifest_indices(draft->change->base, &before, error))
        return false;
    size_t added = create ? create->n_new_indices : 0;
    Pb__Index **indices = copy_pointers(before->indices, before->n_indices, added, &draft->memory);
    if (!indices)
        return fail_no_memory(error);
    for (size_t i = 0; i < added; i++)
        indices[before->n_indices + i] = create->new_indices[i];
    draft->indices = *before;
    draft->indices.indices = indices;
    draft->indices.n_indices += added;
    return true;
}

static bool draft_successor(Draft *draft, Error *error) {
    static const Pb__Update no_update = PB__UPDATE__INIT;
    const Manifest *base = draft->change->base;
    const Pb__Transaction *transaction = &draft->change->transaction;
    const Pb__Project *project = transaction->project;
    Pb__Manifest *message = &draft->content.message;
    message->version = base->message->version + 1;
    message->next_row_id = base->message->next_row_id;
    if (!copy_fields(base, project ? COPIED_FIELDS & ~SCHEMA_FIELD : COPIED_FIELDS, &draft->carried,
                     error) ||
        !carry_indices(draft, transaction->create_index, error) ||
        !apply_update(draft, transaction->update ? transaction->update : &no_update, error))
        return false;
    if (project) {
        message->fields = project->fields;
        message->n_fields = project->n_fields;
    }
    uint64_t kept = ~(FLAG_DELETIONS | FLAG_NO_TRANSACTION_FILE);
    uint64_t deletions = draft->has_deletions ? FLAG_DELETIONS : 0;
    message->reader_flags = (base->message->reader_flags & kept) | deletions;
    message->writer_flags = (base->message->writer_flags & kept) | deletions;
    return buffer_check(&draft->carried, error);
}

static void draft_first(Draft *draft) {
    const Change *change = draft->change;
    Pb__Manifest *message = &draft->content.message;
    message->version = 1;
    message->fields = change->transaction.overwrite->fields;
    message->n_fields = change->transaction.overwrite->n_fields;
    message->reader_flags = message->writer_flags =
        change->stable_row_ids ? FLAG_STABLE_ROW_IDS : 0;
    draft->content.data_version = change->data_version;
    draft->indices.indices = (Pb__Index **)&change->first_index;
    draft->indices.n_indices = change->first_index != NULL;
}

bool next_version_write(const Change *change, const char *transaction_file, Bytes transaction,
                        Buffer *out, Error *error) {
    Draft draft = {change, {PB__MANIFEST__INIT}, PB__INDEX_SECTION__INIT};
    if (!change->base)
        draft_first(&draft);
    bool ok = !change->base || draft_successor(&draft, error);
    Pb__Manifest *message = &draft.content.message;
    message->has_version = true;
    message->has_reader_flags = message->reader_flags != 0;
    message->has_writer_flags = message->writer_flags != 0;
    message->has_next_row_id = message->next_row_id != 0;
    message->transaction_file = (char *)transaction_file;
    draft.content.carried = buffer_bytes(&draft.carried);
    draft.content.indices = &draft.indices;
    draft.content.transaction = transaction;
    ok = ok && manifest_write(&draft.content, out, error);
    buffer_free(&draft.carried);
    arena_free(&draft.memory);
    return ok;
}
