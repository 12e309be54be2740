// Follows AWS's order of sources. One that is set up halfway is an error, since passing over it
// would make us someone else.
#include "store/s3/identity.h"

#include "store/http/options.h"
#include "util/limits.h"
#include "util/text.h"

#include <arpa/inet.h>

static bool take_keys(Credentials keys, Identity *identity, Error *error) {
    keys.expires = INT64_MAX;
    *identity = (Identity){keys.key_id ? IDENTITY_KEYS : IDENTITY_NONE, keys};
    if (!keys.key_id != !keys.secret)
        return fail(error, "an access key id and a secret access key must be given together");
    return credentials_check(&keys, error);
}

// Lance also takes the names without AWS_. One of those alone is some other program's.
static bool from_variables(const Environment *environment, Identity *identity, Error *error) {
    Credentials keys = {setting(environment, "aws_access_key_id"),
                        setting(environment, "aws_secret_access_key"),
                        setting(environment, "aws_session_token aws_token")};
    Credentials bare = {setting(environment, "access_key_id"),
                        setting(environment, "secret_access_key"),
                        setting_or(environment, "session_token", keys.token)};
    if (!keys.key_id && !keys.secret)
        keys = bare.key_id && bare.secret ? bare : (Credentials){0};
    return take_keys(keys, identity, error) ||
           fail_within(error, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
}

static bool from_web_variables(const Environment *environment, Identity *identity, Error *error) {
    const char *file = setting(environment, "aws_web_identity_token_file");
    if (!file)
        return true;
    *identity =
        (Identity){IDENTITY_WEB, .where = file, .role_arn = setting(environment, "aws_role_arn"),
                   .session_name = setting(environment, "aws_role_session_name")};
    return identity->role_arn || fail(error, "AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN");
}

// Credentials come in the clear only from this machine, or from the agents of ECS and EKS.
static bool is_container_host(Bytes authority) {
    static const char *const hosts[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                        "[fd00:ec2::23]"};
    char host[64] = "";
    if (authority.size >= sizeof host)
        return false;
    memcpy(host, authority.data, authority.size);
    char *port = strrchr(host, ':');
    if (port && !port[1 + strspn(port + 1, "0123456789")])
        *port = 0;
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        if (text_is_word(bytes_of_text(host), hosts[i]))
            return true;
    uint8_t address[4];
    return inet_pton(AF_INET, host, address) == 1 && address[0] == 127;
}

static bool from_container(const Environment *environment, Identity *identity, Error *error) {
    const char *relative = setting(environment, "aws_container_credentials_relative_uri");
    const char *url = setting(environment, "aws_container_credentials_full_uri");
    if (relative && relative[0] != '/')
        return fail(error, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI must start with a slash");
    if (relative && !(url = arena_printf(environment->memory, "http://169.254.170.2%s", relative)))
        return fail_no_memory(error);
    if (!url)
        return true;
    *identity = (Identity){IDENTITY_CONTAINER, .where = url};
    return text_starts_with(url, "https://") ||
           (text_starts_with(url, "http://") && is_container_host(url_authority(url))) ||
           fail(error, "AWS_CONTAINER_CREDENTIALS_FULL_URI must use https, or name loopback or the "
                       "agent of ECS or EKS");
}

static bool from_instance(const Environment *environment, const Profile *profile,
                          Identity *identity, Error *error) {
    if (setting_is_on(environment, "AWS_EC2_METADATA_DISABLED"))
        return fail(
            error,
            "credential_source is Ec2InstanceMetadata, but AWS_EC2_METADATA_DISABLED is true");
    const char *mode =
        setting_or(environment, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", profile->metadata_mode);
    const char *url =
        setting_or(environment, "AWS_EC2_METADATA_SERVICE_ENDPOINT aws_metadata_endpoint",
                   profile->metadata_endpoint);
    if (!url)
        url = mode && text_is_word(bytes_of_text(mode), "ipv6") ? "http://[fd00:ec2::254]"
                                                                : "http://169.254.169.254";
    *identity = (Identity){IDENTITY_INSTANCE};
    return http_check_endpoint(&(HttpOptions){.allows_http = true}, url,
                               "AWS_EC2_METADATA_SERVICE_ENDPOINT", environment->memory,
                               &identity->where, error);
}

static bool from_credential_source(const Environment *environment, const Profile *profile,
                                   Identity *identity, Error *error) {
    const char *name = profile->credential_source;
    bool ok;
    if (text_is_word(bytes_of_text(name), "environment"))
        ok = from_variables(environment, identity, error);
    else if (text_is_word(bytes_of_text(name), "ecscontainer"))
        ok = from_container(environment, identity, error);
    else if (text_is_word(bytes_of_text(name), "ec2instancemetadata"))
        ok = from_instance(environment, profile, identity, error);
    else
        return fail(
            error,
            "credential_source must be Environment, EcsContainer or Ec2InstanceMetadata, not '%s'",
            name);
    return ok && (identity->kind != IDENTITY_NONE ||
                  fail(error, "credential_source is %s, whose variables are not set", name));
}

static bool refuse_profile(const Profile *profile, const char *setting_name, Error *error) {
    return fail_unsupported(
        error,
        "the profile '%s' uses %s, which is not supported; use another profile with "
        "credential_process = aws configure export-credentials --profile %s",
        profile->name, setting_name, profile->name);
}

static bool from_profile(const Environment *environment, const Profile *profile, size_t depth,
                         Identity *identity, Error *error);

static bool from_source_profile(const Environment *environment, const Profile *role, size_t depth,
                                Identity *identity, Error *error) {
    Profile source;
    if (depth >= LIMIT_ROLE_CHAIN)
        return fail(error, "source_profile goes in a circle, or through over %zu roles",
                    LIMIT_ROLE_CHAIN);
    if (!profile_load(environment, role->source_profile, &source, error))
        return false;
    // A source lends its keys even if it names a role too, so a profile can be its own source.
    if (source.access_key)
        source.role_arn = NULL;
    return from_profile(environment, &source, depth + 1, identity, error) &&
           (identity->kind != IDENTITY_NONE ||
            fail(error, "the source_profile '%s' of the profile '%s' %s", source.name, role->name,
                 source.found ? "has no credentials" : "does not exist"));
}

static bool from_role(const Environment *environment, const Profile *profile, size_t depth,
                      Identity *identity, Error *error) {
    if (profile->mfa_serial)
        return refuse_profile(profile, "mfa_serial", error);
    if (!!profile->source_profile + !!profile->credential_source +
            !!profile->web_identity_token_file !=
        1)
        return fail(error,
                    "the profile '%s' uses role_arn, and so needs exactly one of source_profile, "
                    "credential_source and web_identity_token_file",
                    profile->name);
    *identity = (Identity){profile->web_identity_token_file ? IDENTITY_WEB : IDENTITY_ROLE,
                           .where = profile->web_identity_token_file,
                           .role_arn = profile->role_arn,
                           .session_name = profile->role_session_name,
                           .external_id = profile->external_id,
                           .duration_seconds = profile->duration_seconds};
    if (identity->kind == IDENTITY_WEB)
        return true;
    if (!(identity->source = ARENA_ARRAY(environment->memory, Identity, 1)))
        return fail_no_memory(error);
    if (profile->credential_source)
        return from_credential_source(environment, profile, identity->source, error);
    return from_source_profile(environment, profile, depth, identity->source, error);
}

// A process beside the settings of SSO is how helpers serve that same identity to tools without
// SSO.
static bool from_profile(const Environment *environment, const Profile *profile, size_t depth,
                         Identity *identity, Error *error) {
    if (profile->role_arn)
        return from_role(environment, profile, depth, identity, error);
    if (profile->access_key && !profile->unsupported_source)
        return take_keys(
                   (Credentials){profile->access_key, profile->secret_key, profile->session_token},
                   identity, error) ||
               fail_within(error, "the profile '%s'", profile->name);
    if (profile->credential_process)
        *identity = (Identity){IDENTITY_PROCESS, .where = profile->credential_process};
    else if (profile->unsupported_source)
        return refuse_profile(profile, profile->unsupported_source, error);
    else if (profile->web_identity_token_file)
        return fail(error, "the profile '%s' has web_identity_token_file without role_arn",
                    profile->name);
    else if (profile->credential_source)
        return from_credential_source(environment, profile, identity, error);
    return true;
}

bool identity_choose(const Environment *environment, const Profile *profile, Identity *identity,
                     Error *error) {
    if (!from_variables(environment, identity, error))
        return false;
    bool named = setting(environment, "AWS_PROFILE AWS_DEFAULT_PROFILE") != NULL;
    if (!identity->kind && !profile->found && strcmp(profile->name, "default") != 0)
        return fail(error, "AWS_PROFILE: no profile '%s' in the config or credentials file",
                    profile->name);
    // A profile that was asked for by name comes before web identity, as it does in Lance.
    bool wants_instance = text_is_word(
        bytes_of_text(setting_or(environment, "AWS_EC2_METADATA_DISABLED", "")), "false");
    return (identity->kind || !named || from_profile(environment, profile, 0, identity, error)) &&
           (identity->kind || from_web_variables(environment, identity, error)) &&
           (identity->kind || named || from_profile(environment, profile, 0, identity, error)) &&
           (identity->kind || from_container(environment, identity, error)) &&
           (identity->kind || !wants_instance ||
            from_instance(environment, profile, identity, error));
}
