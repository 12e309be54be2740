// Finds the account, its endpoint, and the way to prove who we are.
#include "store/azure/azure.h"

#include "store/http/encoding.h"
#include "util/text.h"

// Microsoft publishes both for its emulator.
#define EMULATOR_ACCOUNT "devstoreaccount1"
#define EMULATOR_KEY                                                                               \
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="

static bool uses_emulator(const Environment *environment) {
    return setting_is_on(environment, "azure_storage_use_emulator use_emulator");
}

static bool find_account(const Bucket *bucket, AzureSettings *settings, Error *error) {
    const Environment *environment = &bucket->environment;
    const char *host = strchr(bucket->name, '@');
    const char *account = host ? host + 1
                               : setting_or(environment, "azure_storage_account_name account_name",
                                            uses_emulator(environment) ? EMULATOR_ACCOUNT : NULL);
    if (!account)
        return fail(error, "no storage account is named; set AZURE_STORAGE_ACCOUNT_NAME, or write "
                           "abfss://container@account.dfs.core.windows.net/path");
    size_t length =
        strspn(account, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-");
    if (!host && account[length])
        return fail(error, "AZURE_STORAGE_ACCOUNT_NAME must consist of letters and digits");
    settings->account = arena_copy(environment->memory, (Bytes){(const uint8_t *)account, length});
    return settings->account || fail_no_memory(error);
}

static const char *account_url(Bucket *bucket, const char *account) {
    const Environment *environment = &bucket->environment;
    if (uses_emulator(environment)) {
        bucket->http.allows_http = true;
        const char *url =
            setting_or(environment, "AZURITE_BLOB_STORAGE_URL", "http://127.0.0.1:10000");
        return arena_printf(&bucket->memory, "%s%s%s", url, text_ends_with(url, "/") ? "" : "/",
                            account);
    }
    bool in_fabric = text_ends_with(bucket->name, ".fabric.microsoft.com") ||
                     setting_is_on(environment, "azure_use_fabric_endpoint use_fabric_endpoint");
    return arena_printf(&bucket->memory, "https://%s.blob.%s", account,
                        in_fabric ? "fabric.microsoft.com" : "core.windows.net");
}

static bool find_container(Bucket *bucket, AzureSettings *settings, Error *error) {
    const Environment *environment = &bucket->environment;
    const char *url = setting(environment, "azure_storage_endpoint azure_endpoint");
    if (!url && !setting_refuse_vague(environment, "ENDPOINT", "AZURE_STORAGE_ENDPOINT", error))
        return false;
    if ((!url || uses_emulator(environment)) && !(url = account_url(bucket, settings->account)))
        return fail_no_memory(error);
    if (!http_check_endpoint(&bucket->http, url, "AZURE_STORAGE_ENDPOINT", &bucket->memory, &url,
                             error))
        return false;
    settings->container_url = arena_printf(&bucket->memory, "%s/%.*s", url,
                                           (int)strcspn(bucket->name, "@"), bucket->name);
    return settings->container_url || fail_no_memory(error);
}

static bool decode_key(const char *text, const char *variable, Arena *arena, Bytes *key,
                       Error *error) {
    Buffer decoded = {0};
    bool valid = decode_base64(&decoded, text);
    *key =
        (Bytes){decoded.failed ? NULL : (const uint8_t *)arena_copy(arena, buffer_bytes(&decoded)),
                decoded.size};
    buffer_free(&decoded);
    return valid ? key->data || fail_no_memory(error)
                 : fail(error, "%s is not in base64", variable);
}

// As Lance does, we take a signature whether or not it is percent-encoded.
static bool load_sas(AzureSettings *settings, const char *text, Arena *arena, Error *error) {
    Buffer decoded = {0}, query = {0};
    text_percent_decode(bytes_of_text(text + (text[0] == '?')), &decoded);
    char *rest = decoded.failed ? NULL : arena_copy(arena, buffer_bytes(&decoded));
    bool valid = true, has_memory = rest != NULL;
    for (char *term; valid && (term = strsep(&rest, "&"));) {
        char *value = term + strspn(term, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ");
        valid = !*term || (*value == '=' && value > term);
        if (!valid || !*term)
            continue;
        *value++ = 0;
        encode_form(&query, term, value);
        if (strcmp(term, "sig") == 0)
            settings->sas_signature = value;
    }
    settings->sas = has_memory && !query.failed ? arena_copy(arena, buffer_bytes(&query)) : NULL;
    buffer_free(&decoded);
    buffer_free(&query);
    if (!settings->sas)
        return fail_no_memory(error);
    return (valid && settings->sas_signature) ||
           fail(error, "AZURE_STORAGE_SAS_KEY must look like sv=...&sig=...");
}

static bool refuse_unsupported(const Environment *environment, Error *error) {
    if (setting(environment, "azure_fabric_token_service_url fabric_token_service_url"))
        return fail_unsupported(
            error, "AZURE_FABRIC_TOKEN_SERVICE_URL is not supported; set AZURE_STORAGE_TOKEN "
                   "and AZURE_CREDENTIAL_TYPE=bearer_token");
    return true;
}

static bool choose_method(const Environment *environment, const bool *available,
                          AzureMethod *method, Error *error) {
    static const char *const names[] = {"bearer_token",  "access_key", "workload_identity",
                                        "client_secret", "sas_token",  "managed_identity"};
    const char *chosen = setting_or(environment, "azure_credential_type credential_type", "auto");
    bool automatic = strcmp(chosen, "auto") == 0;
    for (*method = 0; *method < AZURE_ANONYMOUS; (*method)++)
        if (automatic ? available[*method] : strcmp(chosen, names[*method]) == 0)
            break;
    bool wants_cli = strcmp(chosen, "azure_cli") == 0 ||
                     (automatic && *method >= AZURE_MANAGED_IDENTITY &&
                      setting_is_on(environment, "azure_use_azure_cli use_azure_cli"));
    if (wants_cli)
        return fail_unsupported(
            error, "the Azure CLI is not supported as a source of credentials; put the token that "
                   "`az account get-access-token` prints into AZURE_STORAGE_TOKEN");
    if (automatic)
        return refuse_unsupported(environment, error);
    if (*method == AZURE_ANONYMOUS)
        return fail(error, "AZURE_CREDENTIAL_TYPE: '%s' is not a kind of credential", chosen);
    return available[*method] || *method == AZURE_MANAGED_IDENTITY ||
           fail(error, "AZURE_CREDENTIAL_TYPE is %s, whose variables are not all set", chosen);
}

static bool load_credentials(Bucket *bucket, AzureSettings *settings, Error *error) {
    const Environment *environment = &bucket->environment;
    const char *token = setting(environment, "azure_storage_token bearer_token");
    const char *sas =
        setting(environment, "azure_storage_sas_key azure_storage_sas_token sas_key sas_token");
    const char *key = setting_or(environment,
                                 "azure_storage_account_key azure_storage_access_key "
                                 "azure_storage_master_key account_key access_key master_key",
                                 uses_emulator(environment) && !sas ? EMULATOR_KEY : NULL);
    settings->tenant =
        setting(environment, "azure_storage_tenant_id azure_storage_authority_id azure_tenant_id "
                             "azure_authority_id tenant_id authority_id");
    settings->client_id = setting(environment, "azure_storage_client_id azure_client_id client_id");
    settings->client_secret =
        setting(environment, "azure_storage_client_secret azure_client_secret client_secret");
    settings->token_file = setting(environment, "azure_federated_token_file federated_token_file");
    bool has_client = settings->tenant && settings->client_id;
    const bool available[] = {token,
                              key,
                              has_client && settings->token_file,
                              has_client && settings->client_secret,
                              sas,
                              setting(environment, "azure_msi_endpoint azure_identity_endpoint")};
    if (!choose_method(environment, available, &settings->method, error))
        return false;
    switch (settings->method) {
    case AZURE_TOKEN:
        bucket->credentials.token = token;
        return true;
    case AZURE_ACCOUNT_KEY:
        bucket->credentials.secret = key;
        return key && decode_key(key, "AZURE_STORAGE_ACCOUNT_KEY", &bucket->memory,
                                 &settings->account_key, error);
    case AZURE_SAS:
        return sas && load_sas(settings, sas, &bucket->memory, error);
    case AZURE_ANONYMOUS:
        bucket->denial = "access denied, and no credentials were found in the environment "
                         "(AZURE_CREDENTIAL_TYPE=managed_identity lets us ask the instance)";
        return !setting(
                   environment,
                   "azure_storage_client_secret azure_client_secret azure_federated_token_file") ||
               fail(error, "a client secret or a federated token needs AZURE_CLIENT_ID and "
                           "AZURE_TENANT_ID");
    default:
        bucket->renewable = true;
        return true;
    }
}

static bool load_encryption(Bucket *bucket, AzureSettings *settings, Error *error) {
    static const char variable[] = "AZURE_STORAGE_ENCRYPTION_KEY";
    Bytes key;
    settings->encryption_key =
        setting(&bucket->environment, "azure_storage_encryption_key encryption_key");
    return !settings->encryption_key ||
           (decode_key(settings->encryption_key, variable, &bucket->memory, &key, error) &&
            (key.size == 32 || fail(error, "%s must hold 32 bytes", variable)) &&
            digest_of(DIGEST_SHA256, key, &settings->encryption_key_hash, error));
}

bool azure_configure(Bucket *bucket, Error *error) {
    AzureSettings *settings = ARENA_ARRAY(&bucket->memory, AzureSettings, 1);
    if (!(bucket->settings = settings))
        return fail_no_memory(error);
    bucket->http.allow_variable = "AZURE_STORAGE_ALLOW_HTTP";
    if (!find_account(bucket, settings, error) || !find_container(bucket, settings, error) ||
        !load_encryption(bucket, settings, error))
        return false;
    bucket->identity = arena_printf(&bucket->memory, "azure %s", settings->container_url);
    if (!setting_is_on(&bucket->environment, "azure_skip_signature skip_signature"))
        return load_credentials(bucket, settings, error);
    settings->method = AZURE_ANONYMOUS;
    bucket->denial = "access denied to an unsigned request (AZURE_SKIP_SIGNATURE is set)";
    return true;
}
