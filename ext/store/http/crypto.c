// Calls libcrypto, and leaves none of its errors behind for a host that uses it too.
#include "store/http/crypto.h"

#include "store/http/libraries.h"
#include "util/limits.h"

enum {
    LONGEST_SIGNATURE = 2048
};

static bool refuse(const char *cause, Error *error) {
    libcrypto.ERR_clear_error();
    return fail(error, "%s", cause);
}

static bool digest_both(DigestKind kind, Bytes first, const Rope *rest, Digest *digest,
                        Error *error) {
    if (!crypto_library_load(error))
        return false;
    const EVP_MD *method = kind == DIGEST_MD5 ? libcrypto.EVP_md5() : libcrypto.EVP_sha256();
    EVP_MD_CTX *context = libcrypto.EVP_MD_CTX_new();
    bool ok = context && libcrypto.EVP_DigestInit_ex(context, method, NULL) &&
              libcrypto.EVP_DigestUpdate(context, first.data, first.size);
    for (size_t i = 0; ok && i < rope_part_count(rest); i++)
        ok = libcrypto.EVP_DigestUpdate(context, rope_part(rest, i).data, rope_part(rest, i).size);
    unsigned size = 0;
    ok = ok && libcrypto.EVP_DigestFinal_ex(context, digest->data, &size);
    digest->size = size;
    libcrypto.EVP_MD_CTX_free(context);
    return ok || refuse("libcrypto could not compute a digest", error);
}

bool digest_of_rope(DigestKind kind, const Rope *content, Digest *digest, Error *error) {
    return digest_both(kind, (Bytes){0}, content, digest, error);
}

bool digest_of(DigestKind kind, Bytes content, Digest *digest, Error *error) {
    return digest_both(kind, content, &(Rope){0}, digest, error);
}

bool hmac_sha256(Bytes key, Bytes message, Digest *digest, Error *error) {
    if (!crypto_library_load(error))
        return false;
    Digest result = {.size = sizeof result.data};
    if (key.size > LIMIT_SMALL_FILE_BYTES ||
        !libcrypto.HMAC(libcrypto.EVP_sha256(), key.data, (int)key.size, message.data, message.size,
                        result.data, NULL))
        return refuse("libcrypto could not compute an HMAC", error);
    *digest = result;
    return true;
}

static EVP_PKEY *read_key(const char *pem) {
    BIO *input = libcrypto.BIO_new_mem_buf(pem, -1);
    // Without a password, libcrypto would ask for one on the terminal.
    char password[] = "";
    EVP_PKEY *key = input ? libcrypto.PEM_read_bio_PrivateKey(input, NULL, NULL, password) : NULL;
    libcrypto.BIO_free(input);
    return key;
}

bool rsa_sign(const char *pem, Bytes message, Buffer *signature, Error *error) {
    if (!crypto_library_load(error))
        return false;
    EVP_PKEY *key = read_key(pem);
    if (!key)
        return refuse("its private key cannot be read", error);
    uint8_t result[LONGEST_SIGNATURE];
    size_t size = sizeof result;
    EVP_MD_CTX *context = libcrypto.EVP_MD_CTX_new();
    bool ok = context &&
              libcrypto.EVP_DigestSignInit(context, NULL, libcrypto.EVP_sha256(), NULL, key) == 1 &&
              libcrypto.EVP_DigestSign(context, result, &size, message.data, message.size) == 1;
    libcrypto.EVP_MD_CTX_free(context);
    libcrypto.EVP_PKEY_free(key);
    if (!ok)
        return refuse("its private key cannot sign", error);
    buffer_append(signature, result, size);
    return buffer_check(signature, error);
}
