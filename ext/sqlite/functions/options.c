// Reads 'name=value' arguments as text, booleans, counts, sizes and ages.
#include "sqlite/functions/options.h"

#include "util/arguments.h"
#include "util/limits.h"
#include "util/text.h"
#include "util/time_text.h"

static bool parse_boolean(const char *text, uint64_t *number) {
    Bytes word = bytes_of_text(text);
    *number = text_is_word(word, "true") || text_is_word(word, "1");
    return *number || text_is_word(word, "false") || text_is_word(word, "0");
}

static bool parse_count(const char *text, uint64_t *number) {
    return text_to_u64(bytes_of_text(text), number) && *number > 0;
}

static bool parse_size(const char *text, uint64_t *bytes) {
    static const struct {
        const char *name;
        uint64_t bytes;
    } units[] = {{"", 1},
                 {"b", 1},
                 {"kib", KIB},
                 {"mib", MIB},
                 {"gib", GIB},
                 {"tib", KIB * GIB},
                 {"kb", 1000},
                 {"mb", 1000000},
                 {"gb", 1000000000},
                 {"tb", 1000000000000}};
    size_t digits = strspn(text, "0123456789");
    Bytes unit = bytes_of_text(text + digits + strspn(text + digits, " "));
    uint64_t count;
    if (!text_to_u64((Bytes){(const uint8_t *)text, digits}, &count) || count == 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_is_word(unit, units[i].name))
            return checked_multiply(count, units[i].bytes, bytes);
    return false;
}

static bool parse_value(const Option *option, OptionValue *value, Error *error) {
    static const struct {
        bool (*parse)(const char *text, uint64_t *number);
        const char *expected;
    } kinds[] = {
        [OPTION_BOOLEAN] = {parse_boolean, "true or false"},
        [OPTION_COUNT] = {parse_count, "a whole number above 0"},
        [OPTION_SIZE] = {parse_size, "a size above 0, such as 1000000, 64KiB, 256MiB or 2GiB"},
        [OPTION_AGE] = {age_parse, "an age with a unit, such as 0s, 90m, 12h or 7d"},
    };
    return !value->text || !kinds[option->kind].parse ||
           kinds[option->kind].parse(value->text, &value->number) ||
           fail(error, "%s is %s, not '%s'", option->name, kinds[option->kind].expected,
                value->text);
}

bool options_parse(const char *const *texts, size_t text_count, const Option *options,
                   size_t option_count, Arena *arena, OptionValue *values, Error *error) {
    const char **names = ARENA_ARRAY(arena, const char *, option_count);
    const char **given = ARENA_ARRAY(arena, const char *, option_count);
    if (!names || !given)
        return fail_no_memory(error);
    for (size_t i = 0; i < option_count; i++)
        names[i] = options[i].name;
    if (!arguments_parse_verbatim(texts, text_count, names, option_count, arena, given, error))
        return false;
    for (size_t i = 0; i < option_count; i++) {
        values[i] = (OptionValue){given[i] ? given[i] : options[i].fallback};
        if (!parse_value(&options[i], &values[i], error))
            return false;
    }
    return true;
}
