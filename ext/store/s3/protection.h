// How objects are encrypted and checked on their way to S3, with the headers that Lance sends.
#pragma once

#include "store/http/crypto.h"
#include "store/http/exchange.h"

typedef struct {
    const char *algorithm; // as the header x-amz-checksum-algorithm has it
    const char *header;
    const char *element; // in the list of an upload's parts
    bool (*compute)(const Rope *content, Digest *digest, Error *error);
} Checksum;

// A member is NULL where nothing is asked for.
typedef struct {
    const char *encryption, *kms_key, *bucket_key;
    const char *customer_key;
    Digest customer_key_md5;
    const Checksum *checksum;
    bool signs_content;
} Protection;

MUST_USE bool protection_load(Protection *protection, const Environment *environment, Error *error);

// For the request that starts a new object.
void protection_add_encryption(const Protection *protection, Exchange *exchange);
// For one that reads an object or uploads a part, which needs only a key of the customer's.
void protection_add_customer_key(const Protection *protection, Exchange *exchange);
// For one that has the bytes of an object as its content.
MUST_USE bool protection_add_checksum(const Protection *protection, Exchange *exchange,
                                      Error *error);
