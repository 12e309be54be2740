// Applies edits to a manifest. What they do not touch is copied as bytes.
#include "table/commit/next_version.h"

#include "table/fragments.h"
#include "table/manifest_write.h"
#include "table/write/fragment_writer.h"
#include "table/write/row_lineage.h"
#include "util/message.h"
#include "util/order.h"

#include <inttypes.h>

// Bits 0 to 5, 7, 8, 10 and 18: all that Lance 13 and 15 set unless they are asked for more.
#define COMMITTABLE_FLAGS ((uint64_t)0x405bf)
#define FLAG_NO_TRANSACTION_FILE FLAG_BIT(5)

// Sets of the manifest's field numbers. A field in neither might be an offset into the old file.
#define FIELD(number) ((uint64_t)1 << (number))
#define COPIED_FIELDS                                                                              \
    (FIELD(1) | FIELD(5) | FIELD(15) | FIELD(16) | FIELD(18) | FIELD(19) | FIELD(20))
#define RENEWED_FIELDS                                                                             \
    (FIELD(3) | FIELD(4) | FIELD(6) | FIELD(7) | FIELD(8) | FIELD(9) | FIELD(10) | FIELD(11) |     \
     FIELD(12) | FIELD(13) | FIELD(14) | FIELD(21) | FIELD(23))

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
bool next_version_check(Manifest *base, Error *error) {
    DataFileVersion version;
    return check_flags(base, error) && manifest_data_version(base, &version, error) &&
           flags_check_writer(base, error) && manifest_check_version(base, error) &&
           copy_fields(base, 0, NULL, error) &&
           (base->message->version < INT64_MAX ||
            fail(error, "%s: no version number is left", base->file.store->uri));
}

bool next_version_start(NextVersion *next, Snapshot *base, Error *error) {
    *next = (NextVersion){base, base ? snapshot_version(base) + 1 : 1,
                          .message = PB__MANIFEST__INIT, .transaction = PB__TRANSACTION__INIT};
    if (!base)
        return true;
    const Pb__Manifest *before = base->manifest.message;
    const Pb__IndexSection *section;
    next->source = &base->manifest;
    next->message.reader_flags = before->reader_flags;
    next->message.writer_flags = before->writer_flags;
    next->message.next_row_id = before->next_row_id;
    if (!manifest_indices(next->source, &section, error))
        return false;
    for (size_t i = 0; i < section->n_indices; i++)
        if (!VECTOR_APPEND(&next->indices, section->indices[i]))
            return fail_no_memory(error);
    // Old releases of Lance did not record the highest id.
    uint64_t id = before->has_max_fragment_id ? (uint64_t)before->max_fragment_id + 1 : 0;
    FragmentPosition position = {0};
    Fragment fragment;
    bool ok, found;
    while ((ok = fragments_next(next->source, &position, &fragment, &found, error)) && found)
        id = size_max(id, size_min(fragment.id, UINT32_MAX) + 1);
    next->next_fragment_id = id;
    return ok;
}

void next_version_free(NextVersion *next) {
    VECTOR_FREE(&next->added);
    VECTOR_FREE(&next->changed);
    VECTOR_FREE(&next->removed);
    VECTOR_FREE(&next->indices);
    VECTOR_FREE(&next->added_indices);
    VECTOR_FREE(&next->removed_indices);
    arena_free(&next->memory);
}

void *next_version_operation(NextVersion *next, const char *member, Error *error) {
    const ProtobufCMessageDescriptor *kind =
        protobuf_c_message_descriptor_get_field_by_name(&pb__transaction__descriptor, member)
            ->descriptor;
    next->has_operation = true;
    return message_decode(kind, (Bytes){0}, &next->memory, error);
}

Pb__Fragment *next_version_add_fragment(NextVersion *next, const Pb__Fragment *fragment,
                                        Error *error) {
    Pb__Fragment *copy = ARENA_ARRAY(&next->memory, Pb__Fragment, 1);
    if (!copy || !VECTOR_APPEND(&next->added, copy)) {
        fail_no_memory(error);
        return NULL;
    }
    *copy = *fragment;
    copy->has_id = true;
    copy->id = next->next_fragment_id++;
    return copy;
}

bool next_version_number_rows(NextVersion *next, Pb__Fragment *added, Error *error) {
    uint64_t first = next->message.next_row_id;
    return !(next->message.reader_flags & FLAG_STABLE_ROW_IDS) ||
           ((checked_add(first, added->physical_rows, &next->message.next_row_id) ||
             fail(error, "no row id is left")) &&
            row_lineage_write_new(added, first, next->number, &next->memory, error));
}

bool next_version_change_fragment(NextVersion *next, uint64_t id, Pb__Fragment *fragment,
                                  Error *error) {
    return (fragment ? VECTOR_APPEND(&next->changed, fragment)
                     : VECTOR_APPEND(&next->removed, id)) ||
           fail_no_memory(error);
}

static void append_fragment_header(size_t size, Buffer *out) {
    buffer_append_u8(out, WIRE_TAG(2, WIRE_BYTES));
    for (; size >= 0x80; size >>= 7)
        buffer_append_u8(out, (uint8_t)(size | 0x80));
    buffer_append_u8(out, (uint8_t)size);
}

static void append_fragment(const Pb__Fragment *fragment, Buffer *out, bool *has_deletions) {
    append_fragment_header(pb__fragment__get_packed_size(fragment), out);
    message_encode(&fragment->base, out);
    *has_deletions |= fragment->deletion_file != NULL;
}

static int order_id_and_fragment(const void *id, const void *fragment) {
    return order_by_u64(id, &(*(Pb__Fragment *const *)fragment)->id);
}

static int order_fragments(const void *left, const void *right) {
    return order_id_and_fragment(&(*(Pb__Fragment *const *)left)->id, right);
}

static bool carry_fragments(NextVersion *next, Buffer *out, bool *has_deletions, Error *error) {
    FragmentPosition position = {0};
    Fragment old;
    size_t edited = 0;
    bool ok, found;
    VECTOR_SORT(&next->removed, order_by_u64);
    VECTOR_SORT(&next->changed, order_fragments);
    while ((ok = fragments_next(next->source, &position, &old, &found, error)) && found) {
        Pb__Fragment **changed = VECTOR_SEARCH(&next->changed, &old.id, order_id_and_fragment);
        if (changed || VECTOR_SEARCH(&next->removed, &old.id, order_by_u64)) {
            edited++;
            if (changed)
                append_fragment(*changed, out, has_deletions);
            continue;
        }
        append_fragment_header(old.encoded.size, out);
        buffer_append(out, old.encoded.data, old.encoded.size);
        *has_deletions |= old.deletion_file.data != NULL;
    }
    return ok && (edited == next->removed.count + next->changed.count ||
                  fail(error, "a commit names a fragment that the version lacks, or has twice"));
}

static bool encode_content(NextVersion *next, Buffer *out, Error *error) {
    Pb__Manifest *message = &next->message;
    uint64_t replaced =
        (message->n_fields ? FIELD(1) : 0) | (message->n_schema_metadata ? FIELD(5) : 0) |
        (message->n_config ? FIELD(16) : 0) | (message->n_table_metadata ? FIELD(19) : 0);
    bool has_deletions = false;
    if (next->next_fragment_id > UINT32_MAX)
        return fail(error, "no fragment id is left");
    if (next->source && !(copy_fields(next->source, COPIED_FIELDS & ~replaced, out, error) &&
                          carry_fragments(next, out, &has_deletions, error)))
        return false;
    for (size_t i = 0; i < next->added.count; i++)
        append_fragment(next->added.items[i], out, &has_deletions);
    uint64_t kept = ~(FLAG_DELETION_FILES | FLAG_NO_TRANSACTION_FILE);
    uint64_t deletions = has_deletions ? FLAG_DELETION_FILES : 0;
    message->reader_flags = (message->reader_flags & kept) | deletions;
    message->writer_flags = (message->writer_flags & kept) | deletions;
    message->has_reader_flags = message->reader_flags != 0;
    message->has_writer_flags = message->writer_flags != 0;
    message->has_next_row_id = message->next_row_id != 0;
    message->has_max_fragment_id = next->next_fragment_id > 0;
    message->max_fragment_id = (uint32_t)(next->next_fragment_id - 1);
    message->has_version = true;
    message->version = next->number;
    return buffer_check(out, error);
}

bool next_version_write(NextVersion *next, const char *transaction_file, Bytes transaction,
                        Buffer *out, Error *error) {
    Pb__IndexSection indices = PB__INDEX_SECTION__INIT;
    if (next->source)
        indices = *next->source->indices; // with any fields that we do not know
    indices.indices = next->indices.items;
    indices.n_indices = next->indices.count;
    next->message.transaction_file = (char *)transaction_file;
    Buffer carried = {0};
    bool ok = encode_content(next, &carried, error) &&
              manifest_write(&(ManifestContent){next->message, buffer_bytes(&carried), &indices,
                                                transaction, next->data_version},
                             out, error);
    buffer_free(&carried);
    return ok;
}
