// One field of a schema, with the fields under it.
#pragma once

#include "columnar/type.h"
#include "schema.pb-c.h"
#include "util/arena.h"

// What a field is in Lance, where that is more than the type which holds it in memory.
typedef enum {
    STORAGE_PLAIN,
    STORAGE_DICTIONARY, // held as its values
    STORAGE_JSON,       // a STRING of JSON text
    STORAGE_MAP,        // a LIST of a STRUCT of key and value
    STORAGE_BLOB,       // a BINARY; the children that it may have hold nothing
    STORAGE_PACKED,     // a STRUCT whose members share one column of a file
    STORAGE_BFLOAT16,   // a FIXED_BINARY with the upper half of a float
} Storage;

#define BFLOAT16_NAME "lance.bfloat16"

typedef struct Field Field;

struct Field {
    const char *name;
    const char *logical_type;
    int32_t id; // -1 for the item of a FIXED_LIST, which Lance counts as a field only if a STRUCT
    bool nullable;
    Type type;
    Field *children; // the members of a STRUCT, or the one item of a LIST or FIXED_LIST
    size_t child_count;
    const Pb__Field *message; // NULL for an item that is no field
    const char *refusal;      // why it is read-only, if logical_type does not show it
    const Field **by_name;    // the members of a STRUCT that can be written, by name
    Storage storage;
    uint8_t index_width; // DICTIONARY: the bytes in one of its indices
    bool index_is_signed;
    bool read_only; // it is never written; true for TYPE_UNSUPPORTED
    // A top-level BOOL that is no column of the table, so its id means nothing outside its file.
    // In Arrow it goes by name alone, and is false where a stream lacks it.
    bool is_marker;
};

// The first field at or under `field` that cannot be written, or NULL.
const Field *field_find_unsupported(const Field *field);
// Refuses a top-level field that has one.
MUST_USE bool field_check_writable(const Field *field, Error *error);
// The first whose type is TYPE_UNSUPPORTED, so that it cannot be read either, or NULL.
const Field *field_find_unreadable(const Field *field);

// Whether it is a blob or has one under it.
bool field_has_blobs(const Field *field);

// The member of a STRUCT with exactly this name, or NULL.
const Field *field_find_member(const Field *field, Bytes name);

// The memory that each slot takes, even a null one, with a byte for a bit. It is at least 1, and
// stops growing just above LIMIT_FIXED_ROW_BYTES.
size_t field_slot_bytes(const Field *field);

// The value of a key of its metadata, or NULL.
const Pb__Entry *field_find_metadata(const Pb__Field *message, const char *key);

// Why Lance stores a field differently from others of its logical type, or NULL.
const char *storage_reason(const Pb__Field *message);
// Gives its type and storage to a field that is not plain, whose children are complete, and makes
// it read-only. One that we cannot read either stays TYPE_UNSUPPORTED.
MUST_USE bool storage_resolve(Field *field, Arena *arena, Error *error);
// Whether we can write such a field after all.
bool storage_is_writable(const Field *field);
