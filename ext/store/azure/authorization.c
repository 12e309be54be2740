// Shared Key signatures, and the requests for tokens.
#include "store/azure/azure.h"

#include "store/http/encoding.h"
#include "store/http/issuer.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>

#define RESOURCE "https://storage.azure.com"
#define SERVICE_VERSION "2023-11-03"

static bool from_entra(const Bucket *bucket, Credentials *credentials, Error *error) {
    const AzureSettings *settings = azure_settings(bucket);
    const Environment *environment = &bucket->environment;
    const char *host =
        setting_or(environment, "azure_storage_authority_host azure_authority_host authority_host",
                   "https://login.microsoftonline.com");
    const char *assertion = NULL;
    if (!http_check_endpoint(&bucket->http, host, "AZURE_AUTHORITY_HOST", environment->memory,
                             &host, error) ||
        (settings->method == AZURE_WORKLOAD_IDENTITY &&
         !environment_read_token(environment, settings->token_file, &assertion, error)))
        return false;
    Buffer url = {0};
    buffer_printf(&url, "%s/", host);
    encode_component(&url, bytes_of_text(settings->tenant));
    buffer_append_text(&url, "/oauth2/v2.0/token");
    IssuerRequest request = {.url = buffer_text(&url),
                             .secrets = {assertion, settings->client_secret}};
    Buffer *form = &request.content;
    encode_form(form, "grant_type", "client_credentials");
    encode_form(form, "scope", RESOURCE "/.default");
    encode_form(form, "client_id", settings->client_id);
    encode_form(form, "client_secret", assertion ? NULL : settings->client_secret);
    encode_form(form, "client_assertion_type",
                assertion ? "urn:ietf:params:oauth:client-assertion-type:jwt-bearer" : NULL);
    encode_form(form, "client_assertion", assertion);
    bool ok =
        issuer_ask_for_token(&request, &bucket->http, environment->memory, credentials, error);
    buffer_free(&url);
    return ok;
}

static const char *identity_endpoint(const Environment *environment) {
    return setting_or(environment,
                      "azure_msi_endpoint azure_identity_endpoint identity_endpoint msi_endpoint",
                      "http://169.254.169.254/metadata/identity/oauth2/token");
}

static bool from_instance(const Bucket *bucket, Credentials *credentials, Error *error) {
    const Environment *environment = &bucket->environment;
    HttpOptions options = http_options_nearby(&bucket->http);
    const char *endpoint;
    if (!http_check_endpoint(&options, identity_endpoint(environment), "AZURE_MSI_ENDPOINT",
                             environment->memory, &endpoint, error))
        return false;
    const char *resource = setting(environment, "azure_msi_resource_id msi_resource_id");
    const char *object = setting(environment, "azure_object_id object_id");
    const char *secret = setting(environment, "IDENTITY_HEADER");
    Buffer url = {0};
    buffer_append_text(&url, endpoint);
    encode_query(&url, "api-version", "2019-08-01");
    encode_query(&url, "resource", RESOURCE);
    encode_query(&url, "msi_res_id", resource);
    encode_query(&url, "object_id", resource ? NULL : object);
    encode_query(&url, "client_id", resource || object ? NULL : azure_settings(bucket)->client_id);
    IssuerRequest request = {.url = buffer_text(&url),
                             .headers = {{"metadata", "true"}, {"x-identity-header", secret}},
                             .secrets = {secret}};
    bool ok = issuer_ask_for_token(&request, &options, environment->memory, credentials, error);
    buffer_free(&url);
    return ok;
}

static bool fetch(const void *context, Credentials *credentials, Error *error) {
    const Bucket *bucket = context;
    if (azure_settings(bucket)->method == AZURE_MANAGED_IDENTITY)
        return from_instance(bucket, credentials, error) ||
               fail_within(error, "the managed identity");
    return from_entra(bucket, credentials, error) ||
           fail_within(error, "cannot get a token from Microsoft Entra");
}

bool azure_fetch_token(Bucket *bucket, Error *error) {
    const AzureSettings *settings = azure_settings(bucket);
    CredentialSource source = {
        .fetch = fetch, .context = bucket, .interrupt = bucket->http.interrupt};
    const char *texts[] = {"azure",
                           settings->tenant,
                           settings->client_id,
                           settings->client_secret,
                           settings->token_file,
                           identity_endpoint(&bucket->environment)};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        credentials_depend_on(&source, texts[i]);
    environment_append(&bucket->environment, "AZURE_", &source.identity);
    return credentials_obtain(&source, &bucket->memory, &bucket->credentials, error);
}

// strftime would follow the host's locale.
static void add_date(Exchange *exchange) {
    int64_t now = instant_now().seconds, days = now / SECONDS_PER_DAY,
            second = now % SECONDS_PER_DAY;
    Date date = date_from_days(days);
    char text[96];
    snprintf(text, sizeof text, "%.3s, %02d %.3s %" PRId64 " %02d:%02d:%02d GMT",
             &"ThuFriSatSunMonTueWed"[days % 7 * 3], date.day,
             &"JanFebMarAprMayJunJulAugSepOctNovDec"[(ptrdiff_t)(date.month - 1) * 3], date.year,
             (int)(second / 3600), (int)(second / 60 % 60), (int)(second % 60));
    exchange_add_header(exchange, "x-ms-date", text);
}

static void append_resource(Buffer *text, const char *account, const char *target) {
    size_t length = strcspn(target, "?");
    buffer_printf(text, "/%s%.*s", account, (int)length, target);
    for (const char *term = target + length; *term; term += length) {
        size_t name = strcspn(++term, "=");
        length = strcspn(term, "&");
        buffer_printf(text, "\n%.*s:", (int)name, term);
        text_percent_decode((Bytes){(const uint8_t *)term + name + 1, length - name - 1}, text);
    }
}

// The lines are for a fixed list of standard headers, of which we send four.
static bool add_shared_key(const AzureSettings *settings, Exchange *exchange, Error *error) {
    Buffer text = {0};
    buffer_printf(&text, "%s\n\n\n", exchange_method(exchange));
    if (exchange->content && exchange->content->size)
        buffer_printf(&text, "%zu", exchange->content->size);
    buffer_printf(&text, "\n\n%s\n\n\n\n%s\n\n%s%s\n",
                  exchange_sent_header(exchange, "content-type"),
                  exchange_sent_header(exchange, "if-none-match"),
                  exchange->range[0] ? "bytes=" : "", exchange->range);
    for (size_t i = 0; i < exchange->headers.count; i++) {
        const Header *header = &exchange->headers.items[i];
        if (text_starts_with(header->name, "x-ms-"))
            buffer_printf(&text, "%s:%s\n", header->name, header->value);
    }
    append_resource(&text, settings->account, url_target((const char *)exchange->url.data));
    Digest signature;
    bool ok = buffer_check(&text, error) &&
              hmac_sha256(settings->account_key, buffer_bytes(&text), &signature, error);
    if (ok) {
        buffer_truncate(&text, 0);
        buffer_printf(&text, "SharedKey %s:", settings->account);
        encode_base64(&text, digest_bytes(&signature));
        exchange_add_header(exchange, "authorization", buffer_text(&text));
        ok = buffer_check(&text, error);
    }
    buffer_free(&text);
    return ok;
}

bool azure_authorize(const Bucket *bucket, Exchange *exchange, Error *error) {
    const AzureSettings *settings = azure_settings(bucket);
    add_date(exchange);
    exchange_add_header(exchange, "x-ms-version", SERVICE_VERSION);
    if (settings->method == AZURE_ACCOUNT_KEY)
        return add_shared_key(settings, exchange, error);
    if (settings->method == AZURE_SAS)
        buffer_printf(&exchange->url, "%c%s",
                      strchr((const char *)exchange->url.data, '?') ? '&' : '?', settings->sas);
    exchange_add_bearer(exchange, bucket->credentials.token);
    return true;
}
