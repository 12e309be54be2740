// The inside of Azure's dialect: its settings, under the names that Lance takes, and authorization.
#pragma once

#include "store/bucket/service.h"
#include "store/http/crypto.h"

// In the order in which Lance looks for them.
typedef enum {
    AZURE_TOKEN,
    AZURE_ACCOUNT_KEY,
    AZURE_WORKLOAD_IDENTITY,
    AZURE_CLIENT_SECRET,
    AZURE_SAS,
    AZURE_MANAGED_IDENTITY,
    AZURE_ANONYMOUS,
} AzureMethod;

typedef struct {
    const char *account;
    const char *container_url;
    AzureMethod method;
    Bytes account_key;         // decoded
    const char *sas;           // as a query, without the question mark
    const char *sas_signature; // decoded, to keep it out of messages
    const char *tenant, *client_id, *client_secret, *token_file;
    const char *encryption_key; // NULL unless the customer provides one
    Digest encryption_key_hash;
} AzureSettings;

// The `configure` of the service.
MUST_USE bool azure_configure(Bucket *bucket, Error *error);

static inline const AzureSettings *azure_settings(const Bucket *bucket) {
    return bucket->settings;
}

// The `fetch_credentials` of the service.
MUST_USE bool azure_fetch_token(Bucket *bucket, Error *error);

// The `sign` of the service. The query of the URL must be sorted.
MUST_USE bool azure_authorize(const Bucket *bucket, Exchange *exchange, Error *error);
