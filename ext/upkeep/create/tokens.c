// Splits a column list into tokens, and points at the one that is wrong.
#include "upkeep/create/tokens.h"

#include "util/text.h"

#include <inttypes.h>

enum {
    SHOWN_BYTES = 24
};

static void move_to(Tokens *tokens, const char *at) {
    for (;;) {
        at += strspn(at, " \t\n\r\f");
        const char *end = text_starts_with(at, "--")   ? "\n"
                          : text_starts_with(at, "/*") ? "*/"
                                                       : NULL;
        if (!end)
            break;
        const char *found = strstr(at + 2, end);
        at = found ? found + strlen(end) : at + strlen(at);
    }
    tokens->at = at;
}

Tokens tokens_start(const char *text, Arena *arena) {
    Tokens tokens = {text, text, arena};
    move_to(&tokens, text);
    return tokens;
}

static bool is_continuation(char byte) {
    return (byte & 0xc0) == 0x80;
}

bool tokens_point_at(const Tokens *tokens, const char *at, Error *error) {
    size_t position = 1, shown = strnlen(at, SHOWN_BYTES);
    for (const char *before = tokens->text; before < at; before++)
        position += !is_continuation(*before);
    while (is_continuation(at[shown]))
        shown++;
    return *at ? fail_within(error, "at character %zu, near \"%.*s\"", position, (int)shown, at)
               : fail_within(error, "at the end");
}

// `signs` may stand in the word as well.
static Bytes peek_word(const Tokens *tokens, const char *signs) {
    const uint8_t *start = (const uint8_t *)tokens->at, *end = start;
    while (*end >= 0x80 || is_digit(*end) || ((*end | 0x20) >= 'a' && (*end | 0x20) <= 'z') ||
           (*end && strchr(signs, *end)))
        end++;
    return (Bytes){start, (size_t)(end - start)};
}

static Bytes take_word(Tokens *tokens, const char *signs) {
    Bytes word = peek_word(tokens, signs);
    move_to(tokens, tokens->at + word.size);
    return word;
}

Bytes tokens_take_type_word(Tokens *tokens) {
    Bytes plain = peek_word(tokens, "_");
    return take_word(tokens, tokens->at[plain.size] == ':' ? "_:+-/" : "_");
}

bool tokens_take_sign(Tokens *tokens, char sign) {
    if (*tokens->at != sign)
        return false;
    move_to(tokens, tokens->at + 1);
    return true;
}

bool tokens_take_keyword(Tokens *tokens, const char *keyword) {
    return text_is_word(peek_word(tokens, "_$"), keyword) && take_word(tokens, "_$").size;
}

bool tokens_expect_sign(Tokens *tokens, char sign, Error *error) {
    return tokens_take_sign(tokens, sign) ||
           fail_at(tokens, tokens->at, error, "expected \"%c\"", sign);
}

bool tokens_expect_keyword(Tokens *tokens, const char *keyword, Error *error) {
    return tokens_take_keyword(tokens, keyword) ||
           fail_at(tokens, tokens->at, error, "expected \"%s\"", keyword);
}

bool tokens_expect_number(Tokens *tokens, uint64_t least, uint64_t most, uint64_t *number,
                          Error *error) {
    const char *start = tokens->at;
    return (text_to_u64(take_word(tokens, "_"), number) && *number >= least && *number <= most) ||
           fail_at(tokens, start, error, "expected a number from %" PRIu64 " to %" PRIu64, least,
                   most);
}

// A doubled quote stands for one.
static bool take_quoted(Tokens *tokens, char **name, Error *error) {
    const char *start = tokens->at, *in = start + 1;
    int quote = *start == '[' ? ']' : *start;
    Buffer text = {0};
    for (; *in && (*in != quote || (quote != ']' && in[1] == quote)); in += *in == quote ? 2 : 1)
        buffer_append(&text, in, 1);
    *name = text.failed ? NULL : arena_copy(tokens->arena, buffer_bytes(&text));
    buffer_free(&text);
    if (!*in)
        return fail_at(tokens, start, error, "the quote is not closed");
    move_to(tokens, in + 1);
    return true;
}

bool tokens_expect_name(Tokens *tokens, char **name, Error *error) {
    const char *start = tokens->at;
    if (!*start || !strchr("\"'`[", *start))
        *name = arena_copy(tokens->arena, take_word(tokens, "_$"));
    else if (!take_quoted(tokens, name, error))
        return false;
    if (!*name)
        return fail_no_memory(error);
    return **name || fail_at(tokens, start, error, "expected the name of a column");
}
