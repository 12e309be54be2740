// Splits, dequotes and names the arguments of CREATE VIRTUAL TABLE.
#include "util/arguments.h"

#include "util/text.h"

#define SPACES " \t\n\r\f"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static const char *skip_spaces(const char *text) {
    return text + strspn(text, SPACES);
}

// Returns where the value starts. `name` is empty if there is none.
static const char *split_name(const char *text, Bytes *name) {
    text = skip_spaces(text);
    size_t length = strspn(text, NAME_CHARACTERS);
    const char *after = skip_spaces(text + length);
    bool named = length > 0 && *after == '=';
    *name = (Bytes){(const uint8_t *)text, named ? length : 0};
    return named ? skip_spaces(after + 1) : text;
}

// In place. False unless the closing quote is the last character.
static bool dequote(char *text) {
    char quote = *text, *out = text;
    for (const char *in = text + 1; *in; in++) {
        if (*in == quote && *++in != quote) {
            *out = 0;
            return !*in;
        }
        *out++ = *in;
    }
    return false;
}

static bool parse_value(const char *text, bool is_sql, Arena *arena, const char **value,
                        Error *error) {
    Bytes raw = bytes_of_text(text);
    while (raw.size && strchr(SPACES, text[raw.size - 1]))
        raw.size--;
    if (raw.size == 0)
        return fail(error, "an argument has no value");
    if (is_sql && text_is_word(raw, "null"))
        return true;
    char *copy = arena_copy(arena, raw);
    if (!copy)
        return fail_no_memory(error);
    *value = copy;
    if (!is_sql)
        return true;
    bool well_formed = strchr("'\"`", *copy) ? dequote(copy) : !strpbrk(copy, "'\"`");
    return well_formed || fail(error, "the argument %s is not one quoted string", text);
}

static bool fail_unknown(Bytes name, const char *const *names, size_t name_count, Error *error) {
    Buffer known = {0};
    for (size_t i = 0; i < name_count; i++)
        buffer_printf(&known, "%s%s", i ? ", " : "", names[i]);
    const char *list = buffer_text(&known);
    if (list)
        fail(error, "unknown argument '%.*s'; the arguments are %s", (int)size_min(name.size, 100),
             (const char *)name.data, list);
    else
        fail_no_memory(error);
    buffer_free(&known);
    return false;
}

static bool parse_all(const char *const *texts, size_t text_count, const char *const *names,
                      size_t name_count, size_t positional_count, bool is_sql, Arena *arena,
                      const char **values, Error *error) {
    memset(values, 0, name_count * sizeof *values);
    bool any_named = false;
    for (size_t i = 0; i < text_count; i++) {
        Bytes name;
        const char *value = split_name(texts[i], &name);
        size_t slot = i;
        if (name.size) {
            any_named = true;
            for (slot = 0; slot < name_count && !text_is_word(name, names[slot]);)
                slot++;
            if (slot == name_count)
                return fail_unknown(name, names, name_count, error);
        } else if (any_named || i >= positional_count) {
            return fail(error, "unexpected argument %s; write it as name=value", value);
        }
        if (values[slot])
            return fail(error, "the argument '%s' is given twice", names[slot]);
        if (!parse_value(value, is_sql, arena, &values[slot], error))
            return false;
    }
    return true;
}

bool arguments_parse(const char *const *texts, size_t text_count, const char *const *names,
                     size_t name_count, size_t positional_count, Arena *arena, const char **values,
                     Error *error) {
    return parse_all(texts, text_count, names, name_count, positional_count, true, arena, values,
                     error);
}

bool arguments_parse_verbatim(const char *const *texts, size_t text_count, const char *const *names,
                              size_t name_count, Arena *arena, const char **values, Error *error) {
    return parse_all(texts, text_count, names, name_count, 0, false, arena, values, error);
}
