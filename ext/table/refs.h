// Tags and branches: the JSON files under `_refs`.
#pragma once

#include "table/versions.h"

// A restore keeps its target under a tag that starts so, until it has committed.
#define RESTORE_TAG_PREFIX "sqlite-lance.restoring-"

typedef enum {
    REF_TAG,
    REF_BRANCH,
} RefKind;

typedef struct {
    const char *name;
    const char *key;
    const char *error; // NULL, or why the file cannot be read; the rest is then zero
    // What a tag names, or where a branch started. A NULL branch is main.
    const char *branch;
    uint64_t version;
    bool has_created, has_updated;
    Instant created, updated;
    Bytes content; // of the file
} Ref;

// A vector with the memory of its names.
typedef struct {
    Ref *items; // by name
    size_t count, capacity;
    Arena memory;
} RefList;

// True for a name that stays inside the table and within LIMIT_REF_NAME_BYTES.
bool ref_name_is_valid(RefKind kind, const char *name);

// `list` starts zeroed, and the caller frees it whatever the outcome.
MUST_USE bool refs_list(Store *store, RefKind kind, RefList *list, Error *error);
void refs_free(RefList *list);

// ERROR_ABSENT if there is no such tag.
MUST_USE bool refs_read_tag(Store *store, const char *name, Arena *arena, Ref *tag, Error *error);

// Fills what a file's content says.
MUST_USE bool ref_parse(RefKind kind, Bytes content, Arena *arena, Ref *ref, Error *error);

// NULL without memory.
const char *ref_tag_key(const char *name, Arena *arena);
// The file of a tag of that branch and version, and with that `updated`. It keeps the time of
// creation and the metadata of `content`, if there is any.
MUST_USE bool ref_encode_tag(const Ref *tag, uint64_t manifest_size, Buffer *out, Error *error);
// Both are durable. Unless it `replaces`, a tag that exists is ERROR_TAKEN.
MUST_USE bool refs_write_tag(Store *store, const char *key, Bytes content, bool replaces,
                             Error *error);
MUST_USE bool refs_delete_tag(Store *store, const char *key, Error *error);
