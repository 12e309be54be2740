// Reads options as text, booleans, counts, sizes, ages and choices.
#include "sqlite/options.h"

#include "util/arguments.h"
#include "util/limits.h"
#include "util/text.h"
#include "util/time_text.h"

#include <inttypes.h>

static bool parse_choice(const char *text, const char *const *choices, uint64_t *position) {
    for (*position = 0; choices[*position]; ++*position)
        if (text_is_word(bytes_of_text(text), choices[*position]))
            return true;
    return false;
}

static bool parse_boolean(const char *text, uint64_t *number) {
    static const char *const pairs[] = {"false", "true", "off", "on", "no", "yes", "0", "1", NULL};
    bool known = parse_choice(text, pairs, number);
    *number %= 2;
    return known;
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

static bool fail_choice(const Option *option, const char *text, Error *error) {
    Buffer list = {0};
    for (const char *const *choice = option->choices; *choice; choice++)
        buffer_printf(&list, "%s'%s'",
                      choice == option->choices ? ""
                      : choice[1]               ? ", "
                                                : " or ",
                      *choice);
    const char *expected = buffer_text(&list);
    if (expected)
        fail(error, "%s is %s, not '%s'", option->name, expected, text);
    else
        fail_no_memory(error);
    buffer_free(&list);
    return false;
}

bool option_read(const Option *option, const char *text, OptionValue *value, Error *error) {
    static const struct {
        bool (*parse)(const char *text, uint64_t *number);
        const char *expected;
    } kinds[] = {
        [OPTION_BOOLEAN] = {parse_boolean, "true or false (or on, off, yes, no, 1 or 0)"},
        [OPTION_COUNT] = {parse_count, "a whole number above 0"},
        [OPTION_SIZE] = {parse_size, "a size above 0, such as 1000000, 64KiB, 256MiB or 2GiB"},
        [OPTION_AGE] = {age_parse, "an age with a unit, such as 0s, 90m, 12h or 7d"},
    };
    *value = (OptionValue){text ? text : option->fallback};
    if (!value->text)
        return true;
    if (option->kind == OPTION_CHOICE)
        return parse_choice(value->text, option->choices, &value->number) ||
               fail_choice(option, value->text, error);
    if (kinds[option->kind].parse && !kinds[option->kind].parse(value->text, &value->number))
        return fail(error, "%s is %s, not '%s'", option->name, kinds[option->kind].expected,
                    value->text);
    return !option->most || value->number <= option->most ||
           fail(error, "%s is at most %" PRIu64 ", not '%s'", option->name, option->most,
                value->text);
}

// Returns the names of `options`, followed by room for as many values.
static const char **list_names(const Option *options, size_t count, Arena *arena, Error *error) {
    const char **names = ARENA_ARRAY(arena, const char *, 2 * count);
    if (!names)
        fail_no_memory(error);
    for (size_t i = 0; names && i < count; i++)
        names[i] = options[i].name;
    return names;
}

static bool read_all(const Option *options, size_t count, const char *const *given,
                     OptionValue *values, Error *error) {
    for (size_t i = 0; i < count; i++)
        if (!option_read(&options[i], given[i], &values[i], error))
            return false;
    return true;
}

bool options_parse(const char *const *texts, size_t text_count, const Option *options,
                   size_t option_count, Arena *arena, OptionValue *values, Error *error) {
    const char **names = list_names(options, option_count, arena, error);
    return names &&
           arguments_parse_verbatim(texts, text_count, names, option_count, arena,
                                    names + option_count, error) &&
           read_all(options, option_count, names + option_count, values, error);
}

bool options_parse_declared(const char *const *texts, size_t text_count, const Option *options,
                            size_t option_count, size_t positional_count, Arena *arena,
                            OptionValue *values, Error *error) {
    const char **names = list_names(options, option_count, arena, error);
    return names &&
           arguments_parse(texts, text_count, names, option_count, positional_count, arena,
                           names + option_count, error) &&
           read_all(options, option_count, names + option_count, values, error);
}
