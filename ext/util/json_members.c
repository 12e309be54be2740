#include "util/json_members.h"

#include "util/limits.h"
#include "util/text.h"

typedef struct {
    Bytes json;
    size_t at;
    Buffer string; // the last one, decoded
    JsonMember *members;
    size_t member_count;
    Arena *arena;
    bool too_deep;
} Reader;

// \uXXXX
static bool take_code_unit(Bytes json, size_t *at, uint32_t *unit) {
    static const char digits[] = "0123456789abcdefABCDEF";
    if (json.size - *at < 6 || memcmp(json.data + *at, "\\u", 2) != 0)
        return false;
    *unit = 0;
    for (size_t i = 2; i < 6; i++) {
        const char *digit = memchr(digits, json.data[*at + i], sizeof digits - 1);
        if (!digit)
            return false;
        uint32_t place = (uint32_t)(digit - digits);
        *unit = *unit * 16 + (place < 16 ? place : place - 6);
    }
    *at += 6;
    return true;
}

bool json_take_escape(Bytes json, size_t *at, Buffer *out) {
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

// Moves past up to `most` characters of the set, and returns how many.
static size_t skip(Reader *reader, const char *set, size_t most) {
    size_t count = 0;
    for (; count < most && reader->at < reader->json.size; count++, reader->at++)
        if (!reader->json.data[reader->at] || !strchr(set, reader->json.data[reader->at]))
            break;
    return count;
}

static bool take(Reader *reader, const char *word) {
    skip(reader, " \t\r\n", SIZE_MAX);
    Bytes found, wanted = bytes_of_text(word);
    if (!bytes_slice(reader->json, reader->at, wanted.size, &found) || !bytes_equal(found, wanted))
        return false;
    reader->at += wanted.size;
    return true;
}

// After the opening quote.
static bool take_string(Reader *reader) {
    buffer_truncate(&reader->string, 0);
    while (reader->at < reader->json.size && !reader->string.failed) {
        uint8_t character = reader->json.data[reader->at];
        if (character == '\\') {
            if (!json_take_escape(reader->json, &reader->at, &reader->string))
                return false;
            continue;
        }
        reader->at++;
        if (character == '"' || character < ' ')
            return character == '"';
        buffer_append_u8(&reader->string, character);
    }
    return false;
}

static bool skip_digits(Reader *reader) {
    return skip(reader, "0123456789", SIZE_MAX) > 0;
}

static bool take_number(Reader *reader, JsonMember *member) {
    size_t start = reader->at;
    skip(reader, "-", 1);
    if ((!skip(reader, "0", 1) && !skip_digits(reader)) ||
        (skip(reader, ".", 1) && !skip_digits(reader)))
        return false;
    if (skip(reader, "eE", 1)) {
        skip(reader, "+-", 1);
        if (!skip_digits(reader))
            return false;
    }
    if (member &&
        text_to_u64((Bytes){reader->json.data + start, reader->at - start}, &member->integer))
        member->kind = MEMBER_INTEGER;
    return true;
}

static bool keep_string(Reader *reader, JsonMember *member) {
    const char *text = arena_copy(reader->arena, buffer_bytes(&reader->string));
    reader->string.failed = !text;
    if (text && strlen(text) == reader->string.size)
        *member = (JsonMember){member->name, MEMBER_TEXT, text, 0};
    return text != NULL;
}

static JsonMember *find_member(const Reader *reader) {
    for (size_t i = 0; i < reader->member_count; i++)
        if (bytes_equal(buffer_bytes(&reader->string), bytes_of_text(reader->members[i].name)))
            return &reader->members[i];
    return NULL;
}

static bool take_value(Reader *reader, size_t depth, JsonMember *member);

// After the opening bracket or brace.
static bool take_items(Reader *reader, size_t depth, bool named) {
    const char *closing = named ? "}" : "]";
    reader->too_deep = depth > LIMIT_JSON_DEPTH;
    if (reader->too_deep)
        return false;
    if (take(reader, closing))
        return true;
    do {
        if (named && !(take(reader, "\"") && take_string(reader) && take(reader, ":")))
            return false;
        if (!take_value(reader, depth, depth == 1 ? find_member(reader) : NULL))
            return false;
    } while (take(reader, ","));
    return take(reader, closing);
}

static bool take_value(Reader *reader, size_t depth, JsonMember *member) {
    bool is_null = take(reader, "null");
    if (member)
        *member =
            (JsonMember){.name = member->name, .kind = is_null ? MEMBER_ABSENT : MEMBER_OTHER};
    if (is_null || take(reader, "true") || take(reader, "false"))
        return true;
    if (take(reader, "\""))
        return take_string(reader) && (!member || keep_string(reader, member));
    if (take(reader, "{"))
        return take_items(reader, depth + 1, true);
    return take(reader, "[") ? take_items(reader, depth + 1, false) : take_number(reader, member);
}

bool json_members_read(Bytes json, JsonMember *members, size_t count, Arena *arena, Error *error) {
    for (size_t i = 0; i < count; i++)
        members[i] = (JsonMember){.name = members[i].name};
    if (!text_is_utf8(json))
        return fail(error, "not valid JSON: not UTF-8");
    Reader reader = {.json = json, .members = members, .member_count = count, .arena = arena};
    bool ok = take(&reader, "{") && take_items(&reader, 1, true) && take(&reader, "") &&
              reader.at == json.size;
    if (reader.string.failed)
        ok = fail_no_memory(error);
    else if (reader.too_deep)
        fail(error, "over the JSON depth limit of %zu", LIMIT_JSON_DEPTH);
    else if (!ok)
        fail(error, "not valid JSON for an object, at byte %zu", reader.at);
    buffer_free(&reader.string);
    return ok;
}
