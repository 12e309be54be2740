// Looks up settings under the names that Lance and the services' own tools give them.
#include "store/http/environment.h"

#include "util/limits.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#endif

static Bytes without_space(Bytes text) {
    while (text.size && is_space(text.data[0]))
        text = (Bytes){text.data + 1, text.size - 1};
    while (text.size && is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

// A secret that was read from a file, or pasted, often ends in a line break. A blank value stays as
// it is, since taking it for unset could send requests elsewhere.
static const char *copy_trimmed(const char *entry, const char *value, Arena *memory) {
    Bytes trimmed = without_space(bytes_of_text(value));
    char *copy = arena_copy(memory, bytes_of_text(entry));
    if (copy && trimmed.size) {
        memcpy(copy + (value - entry), trimmed.data, trimmed.size);
        copy[(size_t)(value - entry) + trimmed.size] = 0;
    }
    return copy;
}

bool environment_load(Environment *environment, Arena *memory, Error *error) {
    size_t count = 0;
    while (environ && environ[count])
        count++;
    *environment = (Environment){ARENA_ARRAY(memory, const char *, count + 1), 0, memory};
    if (!environment->entries)
        return fail_no_memory(error);
    for (size_t i = 0; i < count && environ[i]; i++) {
        const char *equals = strchr(environ[i], '=');
        if (equals && equals[1] &&
            !(environment->entries[environment->count++] =
                  copy_trimmed(environ[i], equals + 1, memory)))
            return fail_no_memory(error);
    }
    return true;
}

static bool is_lower(char character) {
    return character >= 'a' && character <= 'z';
}

// Of several spellings, the one in upper case wins.
static const char *find(const Environment *environment, const char *name, size_t length) {
    const char *found = NULL;
    for (size_t i = 0; i < environment->count; i++) {
        const char *entry = environment->entries[i];
        size_t at = 0;
        bool upper = true;
        for (; at < length &&
               (entry[at] == name[at] || (is_lower(name[at]) && entry[at] == name[at] - 32));
             at++)
            upper &= !is_lower(entry[at]);
        if (at == length && entry[at] == '=' && (upper || !found))
            found = entry + at + 1;
    }
    return found;
}

const char *setting(const Environment *environment, const char *names) {
    const char *value = NULL;
    for (size_t length; !value && *names; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        value = find(environment, names, length);
    }
    return value;
}

bool means_true(const char *value) {
    static const char *const words[] = {"1", "true", "on", "yes", "y"};
    for (size_t i = 0; value && i < COUNT_OF(words); i++)
        if (text_is_word(bytes_of_text(value), words[i]))
            return true;
    return false;
}

bool setting_count(const char *name, const char *text, long most, long *count, Error *error) {
    uint64_t value;
    if (!text)
        return true;
    if (!text_to_u64(bytes_of_text(text), &value) || value < 1 || value > (uint64_t)most)
        return fail(error, "%s must be a whole number from 1 to %ld, not '%s'", name, most, text);
    *count = (long)value;
    return true;
}

bool setting_refuse_vague(const Environment *environment, const char *vague, const char *proper,
                          Error *error) {
    return !text_starts_with(setting_or(environment, vague, ""), "http") ||
           fail(error,
                "Lance would take the variable %s for the store's address; unset it, or set %s",
                vague, proper);
}

void environment_append(const Environment *environment, const char *prefix, Buffer *out) {
    for (size_t i = 0; i < environment->count; i++)
        if (text_starts_with(environment->entries[i], prefix))
            buffer_append(out, environment->entries[i], strlen(environment->entries[i]) + 1);
}

static bool read_to_end(int file, Buffer *text, Error *error) {
    while (text->size <= LIMIT_SMALL_FILE_BYTES) {
        if (!buffer_reserve(text, 4 * KIB))
            return fail_no_memory(error);
        ssize_t got = read(file, text->data + text->size, 4 * KIB);
        if (got == 0)
            return true;
        if (got < 0 && errno != EINTR)
            return fail(error, "%s", strerror(errno));
        text->size += got > 0 ? (size_t)got : 0;
    }
    return fail_over_limit(error, "over the limit of %zu bytes for a file of settings",
                           LIMIT_SMALL_FILE_BYTES);
}

bool environment_read_file(const Environment *environment, const char *path, bool optional,
                           Bytes *content, Error *error) {
    if (text_starts_with(path, "~/")) {
        const char *home = setting(environment, "HOME");
        if (!home)
            return fail_as(error, ERROR_ABSENT, "%s: HOME is not set", path);
        if (!(path = arena_printf(environment->memory, "%s%s", home, path + 1)))
            return fail_no_memory(error);
    }
    int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0) {
        // A service often runs with a HOME that it may not enter.
        bool absent = errno == ENOENT || errno == ENOTDIR || (errno == EACCES && optional);
        return fail_as(error, absent ? ERROR_ABSENT : ERROR_FAILED, "%s: %s", path,
                       strerror(errno));
    }
    Buffer text = {0};
    bool ok = read_to_end(file, &text, error);
    close(file);
    *content = without_space(buffer_bytes(&text));
    content->data = (const uint8_t *)arena_copy(environment->memory, *content);
    buffer_free(&text);
    return ok ? content->data || fail_no_memory(error) : fail_within(error, "%s", path);
}

bool environment_read_token(const Environment *environment, const char *path, const char **token,
                            Error *error) {
    Bytes content;
    if (!environment_read_file(environment, path, false, &content, error))
        return false;
    *token = (const char *)content.data;
    return **token || fail(error, "%s: the file is empty", path);
}
