// libcurl, Expat and libcrypto, loaded on first use: libcurl brings some thirty libraries with it,
// which would take longer to load than a query on a local table takes to run.
#pragma once

#include "util/error.h"

#include <curl/curl.h>
#include <expat.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

#define CURL_FUNCTIONS(X)                                                                          \
    X(global_init)                                                                                 \
    X(version_info)                                                                                \
    X(easy_init)                                                                                   \
    X(easy_cleanup)                                                                                \
    X(easy_setopt)                                                                                 \
    X(easy_getinfo)                                                                                \
    X(easy_header)                                                                                 \
    X(easy_strerror)                                                                               \
    X(multi_init)                                                                                  \
    X(multi_cleanup)                                                                               \
    X(multi_setopt)                                                                                \
    X(multi_add_handle)                                                                            \
    X(multi_remove_handle)                                                                         \
    X(multi_perform)                                                                               \
    X(multi_poll)                                                                                  \
    X(multi_info_read)                                                                             \
    X(multi_strerror)                                                                              \
    X(slist_append)                                                                                \
    X(slist_free_all)                                                                              \
    X(getdate)

#define EXPAT_FUNCTIONS(X)                                                                         \
    X(ParserCreate)                                                                                \
    X(ParserFree)                                                                                  \
    X(SetUserData)                                                                                 \
    X(SetElementHandler)                                                                           \
    X(SetCharacterDataHandler)                                                                     \
    X(SetStartDoctypeDeclHandler)                                                                  \
    X(Parse)                                                                                       \
    X(StopParser)                                                                                  \
    X(GetErrorCode)                                                                                \
    X(ErrorString)

// OpenSSL 1.1.1 and 3 have all of these.
#define CRYPTO_FUNCTIONS(X)                                                                        \
    X(EVP_sha256)                                                                                  \
    X(EVP_md5)                                                                                     \
    X(EVP_MD_CTX_new)                                                                              \
    X(EVP_MD_CTX_free)                                                                             \
    X(EVP_DigestInit_ex)                                                                           \
    X(EVP_DigestUpdate)                                                                            \
    X(EVP_DigestFinal_ex)                                                                          \
    X(EVP_DigestSignInit)                                                                          \
    X(EVP_DigestSign)                                                                              \
    X(EVP_PKEY_free)                                                                               \
    X(HMAC)                                                                                        \
    X(BIO_new_mem_buf)                                                                             \
    X(BIO_free)                                                                                    \
    X(PEM_read_bio_PrivateKey)                                                                     \
    X(ERR_clear_error)

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a member's name
#define CURL_MEMBER(name) __typeof__(curl_##name) *name;
#define EXPAT_MEMBER(name) __typeof__(XML_##name) *name;
#define CRYPTO_MEMBER(name) __typeof__(name) *name;
// NOLINTEND(bugprone-macro-parentheses)

typedef struct {
    CURL_FUNCTIONS(CURL_MEMBER)
} CurlLibrary;

typedef struct {
    EXPAT_FUNCTIONS(EXPAT_MEMBER)
} ExpatLibrary;

typedef struct {
    CRYPTO_FUNCTIONS(CRYPTO_MEMBER)
} CryptoLibrary;

// Each is constant once its loader has succeeded.
extern CurlLibrary libcurl;
extern ExpatLibrary libexpat;
extern CryptoLibrary libcrypto;

// Loads libcurl and Expat.
MUST_USE bool http_libraries_load(Error *error);
// Requests without a signature never need this one.
MUST_USE bool crypto_library_load(Error *error);
