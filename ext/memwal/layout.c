// Formats and parses shard ids, and the names in a MemWAL directory.
#include "memwal/layout.h"

#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    ID_TEXT_LENGTH = sizeof(ShardIdText) - 1,
    NUMBER_DIGITS = 64,
    SSTABLE_RANDOM_DIGITS = 8
};

static const char HEX_DIGITS[] = "0123456789abcdef";
static const char DIR_ID_CHARACTERS[] =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-";
static const char DIRECTORY_SUFFIX[] = "_mem_wal";
static const char MANIFEST_SUFFIX[] = ".binpb";
static const char WAL_SUFFIX[] = ".arrow";
static const char GENERATION_MARK[] = "_gen_";

_Static_assert(sizeof(ShardKey) >= sizeof(MemWalDirectory) + ID_TEXT_LENGTH +
                                       sizeof "/" SHARD_MANIFEST_DIRECTORY "/" + NUMBER_DIGITS +
                                       sizeof MANIFEST_SUFFIX,
               "the longest key fits");

static bool hyphen_precedes(size_t byte) {
    return byte == 4 || byte == 6 || byte == 8 || byte == 10;
}

ShardIdText shard_id_format(ShardId id) {
    ShardIdText result;
    char *at = result.text;
    for (size_t i = 0; i < sizeof id.bytes; i++) {
        if (hyphen_precedes(i))
            *at++ = '-';
        *at++ = HEX_DIGITS[id.bytes[i] >> 4];
        *at++ = HEX_DIGITS[id.bytes[i] & 15];
    }
    *at = 0;
    return result;
}

bool shard_id_parse(Bytes text, ShardId *id) {
    if (text.size != ID_TEXT_LENGTH)
        return false;
    const uint8_t *at = text.data;
    for (size_t i = 0; i < sizeof id->bytes; i++, at += 2) {
        if (hyphen_precedes(i) && *at++ != '-')
            return false;
        int high = hex_value(at[0]), low = hex_value(at[1]);
        if (high < 0 || low < 0)
            return false;
        id->bytes[i] = (uint8_t)(high << 4 | low);
    }
    return true;
}

bool shard_id_from_message(const Pb__Uuid *message, ShardId *id) {
    if (!message || message->uuid.len != sizeof id->bytes)
        return false;
    memcpy(id->bytes, message->uuid.data, sizeof id->bytes);
    return true;
}

Pb__Uuid shard_id_to_message(const ShardId *id) {
    Pb__Uuid message = PB__UUID__INIT;
    message.has_uuid = true;
    message.uuid = (ProtobufCBinaryData){sizeof id->bytes, (uint8_t *)id->bytes};
    return message;
}

bool mem_wal_directory_has_id(const MemWalDirectory *directory) {
    return strcmp(directory->name, DIRECTORY_SUFFIX) != 0;
}

bool mem_wal_directory(const Pb__MemWalDetails *details, MemWalDirectory *directory, Error *error) {
    const char *id = details->dir_id;
    size_t length = strspn(id, DIR_ID_CHARACTERS);
    if (id[length] || length > LIMIT_MEM_WAL_DIR_ID_BYTES)
        return fail(
            error,
            "the MemWAL directory id '%s' is not a name of at most %zu letters, digits and hyphens",
            id, LIMIT_MEM_WAL_DIR_ID_BYTES);
    snprintf(directory->name, sizeof directory->name, "%s%s%s", length ? "_" : "", id,
             DIRECTORY_SUFFIX);
    return true;
}

static ShardKey key_in_shard(Shard shard, const char *rest) {
    ShardKey key;
    char *at = stpcpy(stpcpy(key.text, shard.directory.name), "/");
    stpcpy(stpcpy(at, shard_id_format(shard.id).text), rest);
    return key;
}

// Lance writes a number in binary, lowest bit first, to spread keys over an object store.
static ShardKey numbered_key(ShardKey key, uint64_t number, const char *suffix) {
    char *at = key.text + strlen(key.text);
    *at++ = '/';
    for (size_t bit = 0; bit < NUMBER_DIGITS; bit++)
        *at++ = (number >> bit) & 1 ? '1' : '0';
    stpcpy(at, suffix);
    return key;
}

static bool numbered_name_parse(const char *name, const char *suffix, uint64_t *number) {
    *number = 0;
    for (size_t bit = 0; bit < NUMBER_DIGITS; bit++) {
        if (name[bit] != '0' && name[bit] != '1')
            return false;
        *number |= (uint64_t)(name[bit] - '0') << bit;
    }
    return strcmp(name + NUMBER_DIGITS, suffix) == 0;
}

ShardKey shard_key(Shard shard) {
    return key_in_shard(shard, "");
}

ShardKey shard_manifest_directory_key(Shard shard) {
    return key_in_shard(shard, "/" SHARD_MANIFEST_DIRECTORY);
}

ShardKey shard_manifest_key(Shard shard, uint64_t version) {
    return numbered_key(shard_manifest_directory_key(shard), version, MANIFEST_SUFFIX);
}

ShardKey shard_hint_key(Shard shard) {
    return key_in_shard(shard, "/" SHARD_MANIFEST_DIRECTORY "/" SHARD_HINT_NAME);
}

ShardKey wal_directory_key(Shard shard) {
    return key_in_shard(shard, "/" SHARD_WAL_DIRECTORY);
}

ShardKey wal_entry_key(Shard shard, uint64_t position) {
    return numbered_key(wal_directory_key(shard), position, WAL_SUFFIX);
}

ShardKey sstable_directory_name(uint32_t random, uint64_t generation) {
    ShardKey name;
    snprintf(name.text, sizeof name.text, "%08" PRIx32 "%s%" PRIu64, random, GENERATION_MARK,
             generation);
    return name;
}

const char *sstable_directory_key(Shard shard, const char *path, Arena *arena, Error *error) {
    if (!path[0] || strchr(path, '/') || strcmp(path, ".") == 0 || strcmp(path, "..") == 0) {
        fail(error, "the SSTable path '%s' does not stay inside the directory of shard %s", path,
             shard_id_format(shard.id).text);
        return NULL;
    }
    const char *key = arena_printf(arena, "%s/%s", shard_key(shard).text, path);
    if (!key)
        fail_no_memory(error);
    return key;
}

bool mem_wal_directory_name_parse(const char *name, MemWalDirectory *directory) {
    if (strcmp(name, DIRECTORY_SUFFIX) != 0) {
        size_t length = name[0] == '_' ? strspn(name + 1, DIR_ID_CHARACTERS) : 0;
        if (length == 0 || length > LIMIT_MEM_WAL_DIR_ID_BYTES ||
            strcmp(name + 1 + length, DIRECTORY_SUFFIX) != 0)
            return false;
    }
    stpcpy(directory->name, name);
    return true;
}

bool shard_directory_name_parse(const char *name, ShardId *shard) {
    return shard_id_parse(bytes_of_text(name), shard) &&
           strcmp(name, shard_id_format(*shard).text) == 0;
}

bool shard_manifest_name_parse(const char *name, uint64_t *version) {
    return numbered_name_parse(name, MANIFEST_SUFFIX, version) && *version != 0;
}

bool wal_entry_name_parse(const char *name, uint64_t *position) {
    return numbered_name_parse(name, WAL_SUFFIX, position);
}

bool sstable_directory_name_parse(const char *name, uint64_t *generation) {
    if (strspn(name, HEX_DIGITS) != SSTABLE_RANDOM_DIGITS)
        return false;
    const char *mark = name + SSTABLE_RANDOM_DIGITS;
    return text_starts_with(mark, GENERATION_MARK) &&
           text_to_u64(bytes_of_text(mark + strlen(GENERATION_MARK)), generation);
}

bool name_is_temporary(const char *name) {
    const char *attempt = strrchr(name, '#');
    return text_starts_with(name, ".tmp") || strstr(name, ".arrow.tmp.") ||
           strstr(name, ".binpb.tmp.") ||
           (attempt && attempt[1] && !attempt[1 + strspn(attempt + 1, "0123456789")]);
}
