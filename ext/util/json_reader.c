// Reads the tokens of JSON, and the members of an object.
#include "util/json_reader.h"

#include "util/limits.h"

// \uXXXX
static bool take_code_unit(Bytes json, size_t *at, uint32_t *unit) {
    if (json.size - *at < 6 || memcmp(json.data + *at, "\\u", 2) != 0)
        return false;
    *unit = 0;
    for (size_t i = 2; i < 6; i++) {
        int digit = hex_value(json.data[*at + i]);
        if (digit < 0)
            return false;
        *unit = *unit * 16 + (uint32_t)digit;
    }
    *at += 6;
    return true;
}

// Appends the character that the escape at `*at` stands for, and moves past it.
static bool take_escape(Bytes json, size_t *at, Buffer *out) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    const char *letter =
        *at + 1 < json.size ? memchr(letters, json.data[*at + 1], sizeof letters - 1) : NULL;
    uint32_t code, low;
    if (letter) {
        code = (uint8_t)meanings[letter - letters];
        *at += 2;
    } else if (!take_code_unit(json, at, &code)) {
        return false;
    } else if (code >= 0xd800 && code <= 0xdfff) {
        if (code > 0xdbff || !take_code_unit(json, at, &low) || low < 0xdc00 || low > 0xdfff)
            return false;
        code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
    }
    int tails = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_append_u8(out, (uint8_t)(leads[tails] | code >> (6 * tails)));
    while (tails-- > 0)
        buffer_append_u8(out, (uint8_t)(0x80 | (code >> (6 * tails) & 0x3f)));
    return true;
}

bool json_refuse(const JsonReader *reader, const char *expected, Error *error) {
    if (reader->at >= reader->text.size)
        return fail(error, "expected %s at the end of the JSON", expected);
    return fail(error, "expected %s at byte %zu of the JSON", expected, reader->at + 1);
}

bool json_take_string(JsonReader *reader, Bytes *string, Error *error) {
    const uint8_t *text = reader->text.data;
    buffer_truncate(&reader->decoded, 0);
    for (bool escaped = false;; escaped = true) {
        size_t start = reader->at, end = start;
        while (end < reader->text.size && text[end] >= ' ' && text[end] != '"' && text[end] != '\\')
            end++;
        reader->at = end;
        if (end == reader->text.size || text[end] < ' ')
            return json_refuse(reader, "a closing quote", error);
        if (escaped || text[end] == '\\')
            buffer_append(&reader->decoded, text + start, end - start);
        if (text[end] == '"') {
            reader->at++;
            *string = escaped ? buffer_bytes(&reader->decoded) : (Bytes){text + start, end - start};
            return buffer_check(&reader->decoded, error);
        }
        if (!take_escape(reader->text, &reader->at, &reader->decoded))
            return json_refuse(reader, "a valid escape", error);
    }
}

static inline bool is_in_word(uint8_t character) {
    uint8_t letter = character | 0x20;
    return is_digit(character) || character == '.' || character == '-' || character == '+' ||
           (letter >= 'a' && letter <= 'z');
}

Bytes json_take_word(JsonReader *reader) {
    size_t start = reader->at, end = start;
    while (end < reader->text.size && is_in_word(reader->text.data[end]))
        end += reader->text.size - end >= 8 && are_eight_digits(reader->text.data + end) ? 8 : 1;
    reader->at = end;
    return (Bytes){reader->text.data + start, end - start};
}

// Moves past up to `most` characters of the set, and returns how many.
static size_t skip(Bytes word, size_t *at, const char *set, size_t most) {
    size_t start = *at;
    while (*at - start < most && *at < word.size && strchr(set, word.data[*at]))
        ++*at;
    return *at - start;
}

bool json_is_number(Bytes word) {
    static const char digits[] = "0123456789";
    size_t at = 0;
    skip(word, &at, "-", 1);
    if ((!skip(word, &at, "0", 1) && !skip(word, &at, digits, SIZE_MAX)) ||
        (skip(word, &at, ".", 1) && !skip(word, &at, digits, SIZE_MAX)))
        return false;
    if (skip(word, &at, "eE", 1)) {
        skip(word, &at, "+-", 1);
        if (!skip(word, &at, digits, SIZE_MAX))
            return false;
    }
    return at == word.size;
}

typedef struct {
    JsonReader reader;
    JsonMember *members;
    size_t member_count;
    Arena *arena;
    bool takes_non_finite;
} Picker;

static bool is_non_finite(Bytes word) {
    return bytes_equal(word, bytes_of_text("NaN")) ||
           bytes_equal(word, bytes_of_text("Infinity")) ||
           bytes_equal(word, bytes_of_text("-Infinity"));
}

static bool take_scalar(Picker *picker, JsonMember *member, Error *error) {
    JsonReader *reader = &picker->reader;
    Bytes word = json_take_word(reader);
    if (!json_is_number(word) && !bytes_equal(word, bytes_of_text("true")) &&
        !bytes_equal(word, bytes_of_text("false")) &&
        !(picker->takes_non_finite && is_non_finite(word))) {
        reader->at -= word.size;
        return json_refuse(reader, "a value", error);
    }
    if (member && text_to_u64(word, &member->integer))
        member->kind = MEMBER_INTEGER;
    return true;
}

static bool take_text(Picker *picker, JsonMember *member, Error *error) {
    Bytes string;
    if (!json_take_string(&picker->reader, &string, error))
        return false;
    if (!member || (string.size && memchr(string.data, 0, string.size)))
        return true;
    member->kind = MEMBER_TEXT;
    member->text = arena_copy(picker->arena, string);
    return member->text || fail_no_memory(error);
}

// Sets `member` if the caller asked for this name.
static bool take_name(Picker *picker, JsonMember **member, Error *error) {
    JsonReader *reader = &picker->reader;
    Bytes name;
    if (!json_take(reader, '"'))
        return json_refuse(reader, "a name in double quotes", error);
    if (!json_take_string(reader, &name, error))
        return false;
    for (size_t i = 0; i < picker->member_count; i++)
        if (bytes_equal(name, bytes_of_text(picker->members[i].name)))
            *member = &picker->members[i];
    return json_take(reader, ':') || json_refuse(reader, "a colon", error);
}

static bool take_value(Picker *picker, size_t depth, JsonMember *member, Error *error);

// Call it after taking the opening bracket or brace.
static bool take_items(Picker *picker, size_t depth, char closing, Error *error) {
    JsonReader *reader = &picker->reader;
    if (depth > LIMIT_JSON_DEPTH)
        return fail_over_limit(error, "over the JSON depth limit of %zu", LIMIT_JSON_DEPTH);
    if (json_take(reader, closing))
        return true;
    do {
        JsonMember *member = NULL;
        if ((closing == '}' && !take_name(picker, &member, error)) ||
            !take_value(picker, depth, depth == 1 ? member : NULL, error))
            return false;
    } while (json_take(reader, ','));
    return json_take(reader, closing) ||
           json_refuse(reader, closing == '}' ? "a comma or }" : "a comma or ]", error);
}

static bool take_value(Picker *picker, size_t depth, JsonMember *member, Error *error) {
    JsonReader *reader = &picker->reader;
    bool is_null = json_take_null(reader), ok;
    size_t start = reader->at;
    if (member)
        *member = (JsonMember){member->name, is_null ? MEMBER_ABSENT : MEMBER_OTHER};
    if (is_null)
        return true;
    if (json_take(reader, '"'))
        ok = take_text(picker, member, error);
    else if (json_take(reader, '{'))
        ok = take_items(picker, depth + 1, '}', error);
    else if (json_take(reader, '['))
        ok = take_items(picker, depth + 1, ']', error);
    else
        ok = take_scalar(picker, member, error);
    if (ok && member)
        member->source = (Bytes){reader->text.data + start, reader->at - start};
    return ok;
}

bool json_take_source(JsonReader *reader, Bytes *source, Error *error) {
    json_peek(reader);
    Picker picker = {*reader, .takes_non_finite = true};
    bool ok = take_value(&picker, 0, NULL, error);
    *source = (Bytes){reader->text.data + reader->at, picker.reader.at - reader->at};
    *reader = picker.reader;
    return ok;
}

bool json_members_read(Bytes json, JsonMember *members, size_t count, Arena *arena, Error *error) {
    for (size_t i = 0; i < count; i++)
        members[i] = (JsonMember){.name = members[i].name};
    if (!text_is_utf8(json))
        return fail(error, "not valid JSON: not UTF-8");
    Picker picker = {{json}, members, count, arena};
    JsonReader *reader = &picker.reader;
    bool ok = (json_take(reader, '{') || json_refuse(reader, "an object", error)) &&
              take_items(&picker, 1, '}', error) &&
              (json_peek(reader) < 0 || json_refuse(reader, "nothing more", error));
    buffer_free(&reader->decoded);
    return ok || (!error_ends_query(error) && fail_within(error, "not valid JSON"));
}
