// The one JSON reader. json_members_read picks members out of a small object. The functions on a
// JsonReader take one token at a time, for a caller that knows which shape it expects. Numbers stay
// text, so that none loses a digit.
#pragma once

#include "util/arena.h"
#include "util/text.h"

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
    Bytes source; // the value as `json` spells it, so that a nested object can be read in turn
} JsonMember;

// Checks the whole of `json`, and fills the `members` that its top level has. No message quotes it.
MUST_USE bool json_members_read(Bytes json, JsonMember *members, size_t count, Arena *arena,
                                Error *error);

// Set `text` and zero the rest. Free `decoded` afterwards.
typedef struct {
    Bytes text;
    size_t at;
    Buffer decoded; // of the last string, if it had escapes
} JsonReader;

// The next byte after any space, or -1 at the end.
static inline int json_peek(JsonReader *reader) {
    while (reader->at < reader->text.size && is_space(reader->text.data[reader->at]))
        reader->at++;
    return reader->at < reader->text.size ? reader->text.data[reader->at] : -1;
}

static inline bool json_take(JsonReader *reader, char character) {
    if (json_peek(reader) != character)
        return false;
    reader->at++;
    return true;
}

static inline bool json_take_null(JsonReader *reader) {
    Bytes word;
    if (json_peek(reader) != 'n' || !bytes_slice(reader->text, reader->at, 4, &word) ||
        !bytes_equal(word, bytes_of_text("null")))
        return false;
    reader->at += word.size;
    return true;
}

// Call it after taking the opening quote. The result lasts until the next string.
MUST_USE bool json_take_string(JsonReader *reader, Bytes *string, Error *error);

// A run of the characters of numbers and words, which may be empty. The caller judges it, so
// Python's NaN and Infinity can pass.
Bytes json_take_word(JsonReader *reader);
bool json_is_number(Bytes word);

// Checks one value of any shape, and gives it as the text spells it. Python's NaN and Infinity
// pass.
MUST_USE bool json_take_source(JsonReader *reader, Bytes *source, Error *error);

// Fails with "expected ..." and the reader's place.
MUST_USE bool json_refuse(const JsonReader *reader, const char *expected, Error *error);
