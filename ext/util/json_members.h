// Picks members out of a small JSON object. Jansson cannot be used to read: version 2.14 ignores a
// failed allocation in its lexer, and then crashes.
#pragma once

#include "util/arena.h"
#include "util/buffer.h"

typedef enum {
    MEMBER_ABSENT, // or null
    MEMBER_TEXT,
    MEMBER_INTEGER, // from 0 to 2^64-1
    MEMBER_OTHER,
} JsonMemberKind;

typedef struct {
    const char *name; // set by the caller
    JsonMemberKind kind;
    const char *text; // NULL unless MEMBER_TEXT; never holds a NUL
    uint64_t integer;
} JsonMember;

// Checks the whole of `json`, and fills the `members` that its top level has. No message quotes it.
MUST_USE bool json_members_read(Bytes json, JsonMember *members, size_t count, Arena *arena,
                                Error *error);

// Appends the character that the escape at `*at` stands for, and moves past it. False if it is bad.
MUST_USE bool json_take_escape(Bytes json, size_t *at, Buffer *out);
