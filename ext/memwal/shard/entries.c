#include "memwal/shard/entries.h"

#include "util/limits.h"
#include "util/message.h"
#include "util/wire.h"

// The field numbers are those of mem_wal.proto.
enum {
    TAG_ENTRY = WIRE_TAG(8, WIRE_BYTES),
    TAG_GENERATION = WIRE_TAG(1, WIRE_VARINT),
    TAG_PATH = WIRE_TAG(2, WIRE_BYTES),
    TAG_IN_MEMORY_BYTES = WIRE_TAG(3, WIRE_VARINT),
    TAG_PHYSICAL_ROWS = WIRE_TAG(4, WIRE_VARINT),
    TAG_PRIMARY_KEY_BYTES = WIRE_TAG(5, WIRE_VARINT),
};

_Static_assert(offsetof(Pb__Sstable, primary_key_bytes) + sizeof(uint64_t) == sizeof(Pb__Sstable),
               "decode_entry sets every member");

// Lance writes the entries one after another, each under 128 bytes.
static inline bool take_entry(Bytes *rest, Bytes *entry) {
    if (rest->size < 2 || rest->data[0] != TAG_ENTRY || rest->data[1] >= 0x80 ||
        !bytes_slice(*rest, 2, rest->data[1], entry))
        return false;
    *rest = (Bytes){entry->data + entry->size, rest->size - 2 - entry->size};
    return true;
}

// Steps over the numbers that come before the entries.
static Bytes from_first_entry(Bytes bytes) {
    WireField field;
    Bytes rest = bytes, content;
    while (rest.size && (rest.data[0] & 7) == WIRE_VARINT && wire_take(&rest, &field, &content))
        bytes = rest;
    return bytes;
}

// These take a field if it is next, and return the position after it, or NULL if it is damaged.
static inline const uint8_t *take_number(const uint8_t *at, const uint8_t *end, uint8_t tag,
                                         protobuf_c_boolean *present, uint64_t *value) {
    *value = 0;
    *present = at && at < end && *at == tag;
    return *present ? wire_varint(at + 1, end, value) : at;
}

static inline const uint8_t *take_path(const uint8_t *at, const uint8_t *end, Bytes *path) {
    if (!at || end - at < 2 || at[0] != TAG_PATH || at[1] > end - at - 2)
        return NULL;
    *path = (Bytes){at + 2, at[1]};
    return path->data + path->size;
}

// False unless the entry has only known fields, in order. The path is copied to `*text`.
static bool decode_entry(Bytes bytes, Pb__Sstable *entry, char **text) {
    const uint8_t *at = bytes.data, *end = at + bytes.size;
    Bytes path = {0};
    // Every other member is set below, and clearing the whole entry costs as much as decoding it.
    entry->base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pb__sstable__descriptor);
    at = take_number(at, end, TAG_GENERATION, &entry->has_generation, &entry->generation);
    at = take_path(at, end, &path);
    at = take_number(at, end, TAG_IN_MEMORY_BYTES, &entry->has_in_memory_bytes,
                     &entry->in_memory_bytes);
    at = take_number(at, end, TAG_PHYSICAL_ROWS, &entry->has_physical_rows, &entry->physical_rows);
    at = take_number(at, end, TAG_PRIMARY_KEY_BYTES, &entry->has_primary_key_bytes,
                     &entry->primary_key_bytes);
    if (!at || at != end)
        return false;
    entry->path = memcpy(*text, path.data, path.size);
    entry->path[path.size] = 0;
    *text += path.size + 1;
    return true;
}

typedef struct {
    Bytes before, entries, after;
    size_t count;
} Parts;

static Parts split(Bytes bytes) {
    Parts parts = {.entries = from_first_entry(bytes)};
    parts.before = (Bytes){bytes.data, bytes.size - parts.entries.size};
    parts.after = parts.entries;
    for (Bytes entry; take_entry(&parts.after, &entry);)
        parts.count++;
    parts.entries.size -= parts.after.size;
    return parts;
}

// Leaves `*decoded` NULL for a manifest that is in any way unusual.
static bool decode_usual(Parts parts, Arena *arena, Pb__ShardManifest **decoded, Error *error) {
    Pb__Sstable *entries = arena_allocate(arena, parts.count * sizeof *entries);
    Pb__Sstable **pointers = arena_allocate(arena, parts.count * sizeof *pointers);
    char *text = arena_allocate(arena, parts.entries.size);
    uint8_t *others = arena_allocate(arena, parts.before.size + parts.after.size);
    if (!entries || !pointers || !text || !others)
        return fail_no_memory(error);
    Bytes entry;
    for (size_t i = 0; i < parts.count; i++) {
        pointers[i] = &entries[i];
        if (!take_entry(&parts.entries, &entry) || !decode_entry(entry, &entries[i], &text))
            return true;
    }
    memcpy(others, parts.before.data, parts.before.size);
    memcpy(others + parts.before.size, parts.after.data, parts.after.size);
    Bytes rest = {others, parts.before.size + parts.after.size};
    Pb__ShardManifest *message =
        message_decode(&pb__shard_manifest__descriptor, rest, arena, error);
    if (message && message->n_sstables == 0) {
        message->sstables = pointers;
        message->n_sstables = parts.count;
        *decoded = message;
    }
    return message;
}

Pb__ShardManifest *shard_entries_decode(Bytes bytes, Arena *arena, Error *error) {
    // A small share of the limit on decoded size, since a manifest may be decoded both ways.
    const size_t most_entries = LIMIT_DECODED_MESSAGE_BYTES / 8 / sizeof(Pb__Sstable);
    Parts parts = bytes.size <= LIMIT_MESSAGE_BYTES ? split(bytes) : (Parts){0};
    Pb__ShardManifest *message = NULL;
    if (parts.count && parts.count <= most_entries && !decode_usual(parts, arena, &message, error))
        return NULL;
    return message ? message : message_decode(&pb__shard_manifest__descriptor, bytes, arena, error);
}
