// The digests and signatures that the services ask for.
#pragma once

#include "util/rope.h"

typedef struct {
    uint8_t data[32];
    size_t size;
} Digest;

typedef enum {
    DIGEST_SHA256,
    DIGEST_MD5, // fails where OpenSSL runs in FIPS mode
} DigestKind;

static inline Bytes digest_bytes(const Digest *digest) {
    return (Bytes){digest->data, digest->size};
}

MUST_USE bool digest_of_rope(DigestKind kind, const Rope *content, Digest *digest, Error *error);
MUST_USE bool digest_of(DigestKind kind, Bytes content, Digest *digest, Error *error);

// The key may lie in `digest`.
MUST_USE bool hmac_sha256(Bytes key, Bytes message, Digest *digest, Error *error);

// Appends the RS256 signature by a private key in PEM form.
MUST_USE bool rsa_sign(const char *pem, Bytes message, Buffer *signature, Error *error);
