#include "store/s3/profile.h"

#include "util/buffer.h"
#include "util/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    ProfileFile kind;
    Bytes name;
    Profile *profile;
    bool in_profile;
    Bytes parent;         // the last setting of the section; deeper lines belong to it
    size_t parent_indent; // SIZE_MAX before the first
} Reader;

static bool is_blank(uint8_t byte) {
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static Bytes after(Bytes text, size_t count) {
    return (Bytes){text.data + count, text.size - count};
}

static Bytes before(Bytes text, char end) {
    const uint8_t *found = memchr(text.data, end, text.size);
    return (Bytes){text.data, found ? (size_t)(found - text.data) : text.size};
}

static Bytes trim(Bytes text) {
    while (text.size && is_blank(text.data[0]))
        text = after(text, 1);
    while (text.size && is_blank(text.data[text.size - 1]))
        text.size--;
    return text;
}

static bool is_word(Bytes text, const char *lower_case) {
    if (text.size != strlen(lower_case))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        bool upper = text.data[i] >= 'A' && text.data[i] <= 'Z';
        if ((upper ? text.data[i] | 0x20 : text.data[i]) != lower_case[i])
            return false;
    }
    return true;
}

static bool names_profile(const Reader *reader, Bytes section) {
    bool services = reader->kind == PROFILE_SERVICES;
    if (services || (reader->kind == PROFILE_CONFIG_FILE && !is_word(section, "default"))) {
        const char *word = services ? "services" : "profile";
        size_t length = strlen(word);
        if (section.size <= length || !is_word((Bytes){section.data, length}, word) ||
            !is_blank(section.data[length]))
            return false;
        section = trim(after(section, length));
        if (section.size >= 2 && section.data[0] == '"' && section.data[section.size - 1] == '"')
            section = (Bytes){section.data + 1, section.size - 2};
    }
    return bytes_equal(section, reader->name);
}

static const char **member_for(Profile *profile, Bytes key) {
    const struct {
        const char *key;
        const char **member;
    } members[] = {
        {"aws_access_key_id", &profile->access_key},
        {"aws_secret_access_key", &profile->secret_key},
        {"aws_session_token", &profile->session_token},
        {"credential_process", &profile->credential_process},
        {"region", &profile->region},
        {"endpoint_url", &profile->endpoint_url},
        {"ca_bundle", &profile->ca_bundle},
        {"max_attempts", &profile->max_attempts},
        {"role_arn", &profile->role_arn},
        {"services", &profile->services},
    };
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (is_word(key, members[i].key))
            return members[i].member;
    static const char *const sources[] = {"sso_session", "sso_start_url", "login_session"};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (is_word(key, sources[i]))
            profile->unsupported_source = sources[i];
    return NULL;
}

static const char **member_under_s3(const Reader *reader, Bytes key) {
    if (reader->kind == PROFILE_SERVICES)
        return is_word(key, "endpoint_url") ? &reader->profile->s3_endpoint_url : NULL;
    return is_word(key, "addressing_style") ? &reader->profile->addressing_style : NULL;
}

static Bytes without_comment(Bytes value) {
    for (size_t i = 1; i < value.size; i++)
        if ((value.data[i] == '#' || value.data[i] == ';') && is_blank(value.data[i - 1]))
            return trim((Bytes){value.data, i});
    return value;
}

static bool read_setting(Reader *reader, Bytes line, size_t indent, Arena *arena, Error *error) {
    Bytes key = before(line, '=');
    if (key.size == line.size)
        return true;
    Bytes value = trim(after(line, key.size + 1));
    key = trim(key);
    const char **member = NULL;
    if (indent <= reader->parent_indent) {
        reader->parent = key;
        reader->parent_indent = indent;
        member = reader->kind == PROFILE_SERVICES ? NULL : member_for(reader->profile, key);
    } else if (is_word(reader->parent, "s3")) {
        member = member_under_s3(reader, key);
    }
    if (!member || value.size == 0)
        return true;
    bool is_command = member == &reader->profile->credential_process;
    *member = arena_copy(arena, is_command ? value : without_comment(value));
    return *member || fail_no_memory(error);
}

bool profile_parse(Bytes text, ProfileFile kind, const char *name, Profile *profile, Arena *arena,
                   Error *error) {
    Reader reader = {.kind = kind, .name = bytes_of_text(name), .profile = profile};
    bool *found = kind == PROFILE_SERVICES ? &profile->services_found : &profile->found;
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = after(text, 3);
    while (text.size) {
        Bytes whole = before(text, '\n'), line = trim(whole);
        text = after(text, size_min(whole.size + 1, text.size));
        if (line.size == 0 || line.data[0] == '#' || line.data[0] == ';')
            continue;
        if (line.data[0] == '[') {
            reader.in_profile = names_profile(&reader, trim(before(after(line, 1), ']')));
            reader.parent_indent = SIZE_MAX;
            *found |= reader.in_profile;
        } else if (reader.in_profile &&
                   !read_setting(&reader, line, (size_t)(line.data - whole.data), arena, error)) {
            return false;
        }
    }
    return true;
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
    return fail(error, "over the limit of %zu bytes for a profile file", LIMIT_SMALL_FILE_BYTES);
}

static bool load_file(const char *variable, const char *usual, ProfileFile kind, const char *name,
                      Profile *profile, Arena *arena, Error *error) {
    const char *chosen = getenv(variable), *home = getenv("HOME");
    const char *path = chosen && *chosen ? chosen : usual;
    // A service often runs with a HOME that it may not enter.
    bool may_be_denied = path == usual;
    if (path[0] == '~' && path[1] == '/') {
        if (!home)
            return true;
        if (!(path = arena_printf(arena, "%s%s", home, path + 1)))
            return fail_no_memory(error);
    }
    int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT || errno == ENOTDIR || (errno == EACCES && may_be_denied) ||
               fail(error, "%s: %s", path, strerror(errno));
    Buffer text = {0};
    bool ok = read_to_end(file, &text, error) &&
              profile_parse(buffer_bytes(&text), kind, name, profile, arena, error);
    close(file);
    buffer_free(&text);
    return ok || fail_within(error, "%s", path);
}

bool profile_load(const char *name, Profile *profile, Arena *arena, Error *error) {
    *profile = (Profile){0};
    return load_file("AWS_CONFIG_FILE", "~/.aws/config", PROFILE_CONFIG_FILE, name, profile, arena,
                     error) &&
           load_file("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", PROFILE_CREDENTIALS_FILE,
                     name, profile, arena, error) &&
           (!profile->services || load_file("AWS_CONFIG_FILE", "~/.aws/config", PROFILE_SERVICES,
                                            profile->services, profile, arena, error));
}
