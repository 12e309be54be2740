// One function for each kind of Google credentials.
#include "store/gcs/gcs.h"

#include "store/http/crypto.h"
#include "store/http/encoding.h"
#include "store/http/issuer.h"
#include "util/json_writer.h"
#include "util/time_text.h"

#define SCOPE "https://www.googleapis.com/auth/cloud-platform"

enum {
    LIFETIME_SECONDS = 3600 // the longest that Google accepts
};

// The first `required` members must be text.
static bool read_members(const Bucket *bucket, Bytes json, JsonMember *members, size_t count,
                         size_t required, Error *error) {
    if (!json_members_read(json, members, count, bucket->environment.memory, error))
        return false;
    for (size_t i = 0; i < required; i++)
        if (!members[i].text)
            return fail(error, "it has no %s", members[i].name);
    return true;
}

static void append_segment(Buffer *token, JsonWriter *json) {
    json_end_object(json);
    token->failed |= json->out->failed;
    encode_base64_url(token, buffer_bytes(json->out));
    buffer_free(json->out);
    *json = (JsonWriter){json->out};
}

// The service takes a token that the account signs itself, so nothing need be asked.
static bool from_service_account(const Bucket *bucket, Credentials *credentials, Error *error) {
    enum {
        EMAIL,
        KEY,
        KEY_ID
    };
    JsonMember members[] = {{"client_email"}, {"private_key"}, {"private_key_id"}};
    if (!read_members(bucket, google_settings(bucket)->account, members, COUNT_OF(members), 3,
                      error))
        return false;
    int64_t now = instant_now().seconds;
    Buffer token = {0}, part = {0};
    JsonWriter json = {&part};
    json_begin_object(&json, NULL);
    json_put_text(&json, "alg", "RS256");
    json_put_text(&json, "typ", "JWT");
    json_put_text(&json, "kid", members[KEY_ID].text);
    append_segment(&token, &json);
    buffer_append_u8(&token, '.');
    json_begin_object(&json, NULL);
    json_put_text(&json, "iss", members[EMAIL].text);
    json_put_text(&json, "sub", members[EMAIL].text);
    json_put_text(&json, "scope", SCOPE);
    json_put_signed(&json, "iat", now);
    json_put_signed(&json, "exp", now + LIFETIME_SECONDS);
    append_segment(&token, &json);
    bool ok = rsa_sign(members[KEY].text, buffer_bytes(&token), &part, error);
    buffer_append_u8(&token, '.');
    encode_base64_url(&token, buffer_bytes(&part));
    *credentials = (Credentials){
        .token = token.failed ? NULL : arena_copy(bucket->environment.memory, buffer_bytes(&token)),
        .expires = now + LIFETIME_SECONDS};
    buffer_free(&token);
    buffer_free(&part);
    return ok && (credentials->token || fail_no_memory(error));
}

static bool from_user(const Bucket *bucket, Credentials *credentials, Error *error) {
    enum {
        CLIENT,
        SECRET,
        REFRESH,
        URL
    };
    JsonMember members[] = {{"client_id"}, {"client_secret"}, {"refresh_token"}, {"token_uri"}};
    Arena *memory = bucket->environment.memory;
    const char *url;
    if (!read_members(bucket, google_settings(bucket)->account, members, COUNT_OF(members), URL,
                      error) ||
        !http_check_endpoint(&bucket->http,
                             members[URL].text ? members[URL].text
                                               : "https://oauth2.googleapis.com/token",
                             "token_uri", memory, &url, error))
        return false;
    IssuerRequest request = {.url = url, .secrets = {members[SECRET].text, members[REFRESH].text}};
    encode_form(&request.content, "grant_type", "refresh_token");
    for (size_t i = 0; i < URL; i++)
        encode_form(&request.content, members[i].name, members[i].text);
    return issuer_ask_for_token(&request, &bucket->http, memory, credentials, error);
}

static bool read_subject_token(const Bucket *bucket, Bytes source, const char **token,
                               Error *error) {
    JsonMember members[] = {{"file"}, {"format"}}, field = {"subject_token_field_name"};
    if (!read_members(bucket, source, members, COUNT_OF(members), 0, error))
        return fail_within(error, "its credential_source");
    if (!members[0].text)
        return fail(error, "only a file is supported as its credential_source");
    if (!environment_read_token(&bucket->environment, members[0].text, token, error) ||
        (members[1].kind == MEMBER_OTHER &&
         !read_members(bucket, members[1].source, &field, 1, 0, error)))
        return false;
    if (!field.text)
        return true;
    JsonMember subject = {field.text};
    if (!read_members(bucket, bytes_of_text(*token), &subject, 1, 1, error))
        return fail_within(error, "%s", members[0].text);
    *token = subject.text;
    return true;
}

// Trades the token for that of a service account. The URL holds the account's address, and so a
// character that no endpoint has.
static bool impersonate(const Bucket *bucket, const char *url, Credentials *credentials,
                        Error *error) {
    Arena *memory = bucket->environment.memory;
    if (!text_starts_with(url, "https://") &&
        !(bucket->http.allows_http && text_starts_with(url, "http://")))
        return fail(error, "its service_account_impersonation_url must start with https://");
    IssuerRequest request = {
        .url = url,
        .headers = {{"authorization", arena_printf(memory, "Bearer %s", credentials->token)}},
        .content_type = "application/json",
        .secrets = {credentials->token}};
    if (!request.headers[0].value)
        return fail_no_memory(error);
    buffer_append_text(&request.content, "{\"scope\":[\"" SCOPE "\"]}");
    JsonMember members[] = {{"accessToken"}, {"expireTime"}};
    Bytes reply;
    Instant end;
    if (!issuer_ask(&request, &bucket->http, memory, &reply, error) ||
        !read_members(bucket, reply, members, COUNT_OF(members), COUNT_OF(members), error) ||
        !(instant_parse(members[1].text, &end) || fail(error, "its expireTime is not a time")))
        return fail_within(error, "impersonating the service account");
    *credentials = (Credentials){.token = members[0].text, .expires = end.seconds};
    return true;
}

static bool from_external_account(const Bucket *bucket, Credentials *credentials, Error *error) {
    enum {
        AUDIENCE,
        TOKEN_TYPE,
        URL,
        SOURCE,
        IMPERSONATION
    };
    JsonMember members[] = {{"audience"},
                            {"subject_token_type"},
                            {"token_url"},
                            {"credential_source"},
                            {"service_account_impersonation_url"}};
    Arena *memory = bucket->environment.memory;
    const char *url, *subject;
    if (!read_members(bucket, google_settings(bucket)->account, members, COUNT_OF(members), SOURCE,
                      error) ||
        !http_check_endpoint(&bucket->http, members[URL].text, "token_url", memory, &url, error) ||
        !read_subject_token(bucket, members[SOURCE].source, &subject, error))
        return false;
    IssuerRequest request = {.url = url, .secrets = {subject}};
    Buffer *form = &request.content;
    encode_form(form, "grant_type", "urn:ietf:params:oauth:grant-type:token-exchange");
    encode_form(form, "requested_token_type", "urn:ietf:params:oauth:token-type:access_token");
    encode_form(form, "audience", members[AUDIENCE].text);
    encode_form(form, "scope", SCOPE);
    encode_form(form, "subject_token_type", members[TOKEN_TYPE].text);
    encode_form(form, "subject_token", subject);
    return issuer_ask_for_token(&request, &bucket->http, memory, credentials, error) &&
           (!members[IMPERSONATION].text ||
            impersonate(bucket, members[IMPERSONATION].text, credentials, error));
}

static bool from_instance(const Bucket *bucket, Credentials *credentials, Error *error) {
    Arena *memory = bucket->environment.memory;
    HttpOptions options = http_options_nearby(&bucket->http);
    IssuerRequest request = {
        .url = arena_printf(memory,
                            "http://%s/computeMetadata/v1/instance/service-accounts/default/token",
                            google_settings(bucket)->source),
        .headers = {{"metadata-flavor", "Google"}}};
    return issuer_ask_for_token(&request, &options, memory, credentials, error);
}

static bool fetch(const void *context, Credentials *credentials, Error *error) {
    static bool (*const fetchers[])(const Bucket *, Credentials *,
                                    Error *) = {[GOOGLE_SERVICE_ACCOUNT] = from_service_account,
                                                [GOOGLE_USER] = from_user,
                                                [GOOGLE_EXTERNAL_ACCOUNT] = from_external_account,
                                                [GOOGLE_INSTANCE] = from_instance};
    const GoogleSettings *settings = google_settings(context);
    return fetchers[settings->method](context, credentials, error) ||
           fail_within(error, "the credentials of %s", settings->source);
}

bool google_fetch_token(Bucket *bucket, Error *error) {
    const GoogleSettings *settings = google_settings(bucket);
    CredentialSource source = {
        .fetch = fetch, .context = bucket, .interrupt = bucket->http.interrupt};
    credentials_depend_on(&source, "google");
    credentials_depend_on(&source, settings->source);
    buffer_append(&source.identity, settings->account.data, settings->account.size);
    return credentials_obtain(&source, &bucket->memory, &bucket->credentials, error);
}
