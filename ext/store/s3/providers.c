// One function for each source of AWS credentials that expire.
#include "store/s3/s3.h"

#include "store/http/encoding.h"
#include "store/http/issuer.h"
#include "store/http/xml.h"
#include "store/s3/signature.h"
#include "util/json_reader.h"
#include "util/time_text.h"

typedef struct {
    const Bucket *bucket;
    const Endpoints *endpoints;
    const Identity *identity;
    Arena *memory;
} Provider;

static const char *unless_empty(const char *text) {
    return text && *text ? text : NULL;
}

static bool complete(Credentials *credentials, const char *expiration, Error *error) {
    Instant end = {.seconds = INT64_MAX};
    if (!unless_empty(credentials->key_id) || !unless_empty(credentials->secret))
        return fail(error, "its output lacks AccessKeyId or SecretAccessKey");
    if (unless_empty(expiration) && !instant_parse(expiration, &end))
        return fail(error, "its Expiration is not an ISO 8601 time");
    credentials->token = unless_empty(credentials->token);
    credentials->expires = end.seconds;
    return credentials_check(credentials, error);
}

bool provider_parse_json(Bytes json, bool from_process, Credentials *credentials, Arena *arena,
                         Error *error) {
    enum {
        VERSION,
        ACCESS_KEY,
        SECRET_KEY,
        TOKEN,
        EXPIRATION
    };
    JsonMember members[] = {{"Version"},
                            {"AccessKeyId"},
                            {"SecretAccessKey"},
                            {from_process ? "SessionToken" : "Token"},
                            {"Expiration"}};
    if (!json_members_read(json, members, COUNT_OF(members), arena, error))
        return fail_within(error, "its output is not a JSON object");
    if (from_process && (members[VERSION].kind != MEMBER_INTEGER || members[VERSION].integer != 1))
        return fail(error, "its output lacks \"Version\": 1");
    *credentials =
        (Credentials){members[ACCESS_KEY].text, members[SECRET_KEY].text, members[TOKEN].text};
    return complete(credentials, members[EXPIRATION].text, error);
}

static bool from_process(const Provider *provider, Credentials *credentials, Error *error) {
    Buffer output = {0};
    bool ok =
        credential_process_run(provider->identity->where, provider->bucket->http.interrupt, &output,
                               error) &&
        provider_parse_json(buffer_bytes(&output), true, credentials, provider->memory, error);
    buffer_free(&output);
    return ok || fail_within(error, "credential_process");
}

static bool from_container(const Provider *provider, Credentials *credentials, Error *error) {
    const Environment *environment = &provider->bucket->environment;
    const char *file = setting(environment, "aws_container_authorization_token_file");
    const char *token = setting(environment, "AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (file && !environment_read_token(environment, file, &token, error))
        return fail_within(error, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    IssuerRequest request = {.url = provider->identity->where,
                             .headers = {{"authorization", token}},
                             .secrets = {token}};
    const HttpOptions *usual = &provider->bucket->http;
    HttpOptions options =
        text_starts_with(request.url, "https") ? *usual : http_options_nearby(usual);
    Bytes reply;
    return (issuer_ask(&request, &options, provider->memory, &reply, error) &&
            provider_parse_json(reply, false, credentials, provider->memory, error)) ||
           fail_within(error, "the container's credentials");
}

// Version 2 of the protocol: a session, the name of the role, and its credentials.
static bool ask_instance(const Provider *provider, Bytes *reply, Error *error) {
    Arena *memory = provider->memory;
    const char *base = provider->identity->where;
    HttpOptions options = http_options_nearby(&provider->bucket->http);
    IssuerRequest request = {"PUT",
                             arena_printf(memory, "%s/latest/api/token", base),
                             {{"x-aws-ec2-metadata-token-ttl-seconds", "60"}}};
    if (!issuer_ask(&request, &options, memory, reply, error))
        return false;
    const char *session = (const char *)reply->data;
    request = (IssuerRequest){
        .url = arena_printf(memory, "%s/latest/meta-data/iam/security-credentials/", base),
        .headers = {{"x-aws-ec2-metadata-token", session}},
        .secrets = {session}};
    if (!issuer_ask(&request, &options, memory, reply, error))
        return fail_within(error, "asking for its name");
    const char *role = (const char *)reply->data;
    size_t length =
        strspn(role, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+=,.@_-");
    if (length == 0)
        return fail(error, "the instance has none");
    request.url = arena_printf(memory, "%s%.*s", request.url, (int)length, role);
    return issuer_ask(&request, &options, memory, reply, error);
}

static bool from_instance(const Provider *provider, Credentials *credentials, Error *error) {
    Bytes reply;
    return (ask_instance(provider, &reply, error) &&
            provider_parse_json(reply, false, credentials, provider->memory, error)) ||
           fail_within(error, "the instance's role");
}

typedef struct {
    Credentials *credentials;
    const char *expiration;
    Arena *memory;
} StsReply;

static bool visit_sts_reply(void *context, const char *path, const char *text, Error *error) {
    StsReply *reply = context;
    const struct {
        const char *suffix, **member;
    } members[] = {{"/Credentials/AccessKeyId", &reply->credentials->key_id},
                   {"/Credentials/SecretAccessKey", &reply->credentials->secret},
                   {"/Credentials/SessionToken", &reply->credentials->token},
                   {"/Credentials/Expiration", &reply->expiration}};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (text_ends_with(path, members[i].suffix))
            return (*members[i].member = arena_copy(reply->memory, bytes_of_text(text))) ||
                   fail_no_memory(error);
    return true;
}

static bool sign_for_sts(const void *signer, Exchange *exchange, Error *error) {
    Signer current = *(const Signer *)signer;
    current.now = instant_now();
    return signature_add(&current, exchange, error);
}

static bool assume_role(const Provider *provider, Credentials *credentials, Error *error) {
    const Bucket *bucket = provider->bucket;
    const Identity *role = provider->identity;
    Credentials source = {0};
    const char *web_token = NULL, *url;
    if (!endpoints_sts_url(provider->endpoints, bucket, &url, error) ||
        !(role->source
              ? provider_obtain(bucket, provider->endpoints, role->source, &source, error)
              : environment_read_token(&bucket->environment, role->where, &web_token, error)))
        return false;
    Signer signer = {&source, endpoints_region(provider->endpoints, bucket), "sts", true};
    IssuerRequest request = {.url = url,
                             .secrets = {web_token ? web_token : source.token, source.secret},
                             .sign = role->source ? sign_for_sts : NULL,
                             .context = &signer};
    Buffer *form = &request.content;
    encode_form(form, "Action", role->source ? "AssumeRole" : "AssumeRoleWithWebIdentity");
    encode_form(form, "Version", "2011-06-15");
    encode_form(form, "RoleArn", role->role_arn);
    encode_form(form, "RoleSessionName", role->session_name ? role->session_name : "sqlite-lance");
    encode_form(form, "DurationSeconds", role->duration_seconds);
    encode_form(form, "ExternalId", role->source ? role->external_id : NULL);
    encode_form(form, "WebIdentityToken", web_token);
    Bytes xml;
    *credentials = (Credentials){0};
    StsReply reply = {credentials, NULL, provider->memory};
    return issuer_ask(&request, &bucket->http, provider->memory, &xml, error) &&
           (xml_walk(xml, NULL, visit_sts_reply, &reply, error) ||
            fail_within(error, "the reply of STS")) &&
           complete(credentials, reply.expiration, error);
}

static bool fetch(const void *context, Credentials *credentials, Error *error) {
    const Provider *provider = context;
    switch (provider->identity->kind) {
    case IDENTITY_PROCESS:
        return from_process(provider, credentials, error);
    case IDENTITY_CONTAINER:
        return from_container(provider, credentials, error);
    case IDENTITY_INSTANCE:
        return from_instance(provider, credentials, error);
    default:
        return assume_role(provider, credentials, error) ||
               fail_within(error, "cannot assume the role %s", provider->identity->role_arn);
    }
}

bool provider_obtain(const Bucket *bucket, const Endpoints *endpoints, const Identity *identity,
                     Credentials *credentials, Error *error) {
    if (identity->kind == IDENTITY_KEYS) {
        *credentials = identity->keys;
        return true;
    }
    Provider provider = {bucket, endpoints, identity, bucket->environment.memory};
    CredentialSource source = {
        .fetch = fetch, .context = &provider, .interrupt = bucket->http.interrupt};
    for (const Identity *link = identity; link; link = link->source) {
        const char *texts[] = {link->keys.key_id,      link->keys.secret,  link->where,
                               link->role_arn,         link->session_name, link->external_id,
                               link->duration_seconds, endpoints->sts};
        buffer_append_u8(&source.identity, (uint8_t)link->kind);
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            credentials_depend_on(&source, texts[i]);
    }
    // A process may go by any of these.
    environment_append(&bucket->environment, "AWS_", &source.identity);
    return credentials_obtain(&source, provider.memory, credentials, error);
}
