// Parses the sections and settings of AWS's shared files.
#include "store/s3/profile.h"

#include "util/text.h"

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

static bool names_profile(const Reader *reader, Bytes section) {
    bool services = reader->kind == PROFILE_SERVICES;
    if (services || (reader->kind == PROFILE_CONFIG_FILE && !text_is_word(section, "default"))) {
        const char *word = services ? "services" : "profile";
        size_t length = strlen(word);
        if (section.size <= length || !text_is_word((Bytes){section.data, length}, word) ||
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
        {"role_session_name", &profile->role_session_name},
        {"external_id", &profile->external_id},
        {"duration_seconds", &profile->duration_seconds},
        {"mfa_serial", &profile->mfa_serial},
        {"source_profile", &profile->source_profile},
        {"credential_source", &profile->credential_source},
        {"web_identity_token_file", &profile->web_identity_token_file},
        {"ec2_metadata_service_endpoint", &profile->metadata_endpoint},
        {"ec2_metadata_service_endpoint_mode", &profile->metadata_mode},
        {"use_fips_endpoint", &profile->use_fips},
        {"use_dualstack_endpoint", &profile->use_dual_stack},
        {"ignore_configured_endpoint_urls", &profile->ignore_endpoints},
        {"services", &profile->services},
    };
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (text_is_word(key, members[i].key))
            return members[i].member;
    static const char *const sources[] = {"sso_session", "sso_start_url", "login_session"};
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        if (text_is_word(key, sources[i]))
            profile->unsupported_source = sources[i];
    return NULL;
}

static const char **nested_member(const Reader *reader, Bytes key) {
    Profile *profile = reader->profile;
    bool under_s3 = text_is_word(reader->parent, "s3");
    if (reader->kind == PROFILE_SERVICES && text_is_word(key, "endpoint_url")) {
        if (text_is_word(reader->parent, "sts"))
            return &profile->sts_endpoint_url;
        return under_s3 ? &profile->s3_endpoint_url : NULL;
    }
    if (reader->kind == PROFILE_SERVICES || !under_s3)
        return NULL;
    if (text_is_word(key, "use_dualstack_endpoint"))
        return &profile->use_dual_stack;
    if (text_is_word(key, "use_accelerate_endpoint"))
        return &profile->use_accelerate;
    return text_is_word(key, "addressing_style") ? &profile->addressing_style : NULL;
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
    } else {
        member = nested_member(reader, key);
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

static bool load_file(const Environment *environment, ProfileFile kind, const char *name,
                      Profile *profile, Error *error) {
    bool holds_keys = kind == PROFILE_CREDENTIALS_FILE;
    const char *chosen =
        setting(environment, holds_keys ? "AWS_SHARED_CREDENTIALS_FILE" : "AWS_CONFIG_FILE");
    const char *usual = holds_keys ? "~/.aws/credentials" : "~/.aws/config";
    Bytes text;
    if (!environment_read_file(environment, chosen ? chosen : usual, !chosen, &text, error))
        return error->kind == ERROR_ABSENT;
    return profile_parse(text, kind, name, profile, environment->memory, error);
}

bool profile_load(const Environment *environment, const char *name, Profile *profile,
                  Error *error) {
    *profile = (Profile){name};
    return load_file(environment, PROFILE_CONFIG_FILE, name, profile, error) &&
           load_file(environment, PROFILE_CREDENTIALS_FILE, name, profile, error) &&
           (!profile->services ||
            load_file(environment, PROFILE_SERVICES, profile->services, profile, error));
}
