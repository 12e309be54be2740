// Finds the libraries and their functions, once for the process.
#include "store/http/libraries.h"

#include "util/bytes.h"

#include <dlfcn.h>
#include <pthread.h>

#define OLDEST_CURL CURL_VERSION_BITS(7, 87, 0)

#ifdef __APPLE__
static const char *const curl_files[] = {"libcurl.4.dylib", NULL};
static const char *const expat_files[] = {"libexpat.1.dylib", NULL};
static const char *const crypto_files[] = {"libcrypto.3.dylib",
                                           "/opt/homebrew/opt/openssl@3/lib/libcrypto.3.dylib",
                                           "/usr/local/opt/openssl@3/lib/libcrypto.3.dylib", NULL};
#else
static const char *const curl_files[] = {"libcurl.so.4", "libcurl-gnutls.so.4", NULL};
static const char *const expat_files[] = {"libexpat.so.1", NULL};
static const char *const crypto_files[] = {"libcrypto.so.3", "libcrypto.so.4", "libcrypto.so.1.1",
                                           NULL};
#endif

CurlLibrary libcurl;
ExpatLibrary libexpat;
CryptoLibrary libcrypto;

static Error http_outcome, crypto_outcome;

typedef struct {
    const char *name;
    void *slot;
} Symbol;

#define CURL_SYMBOL(name) {"curl_" #name, &libcurl.name},
#define EXPAT_SYMBOL(name) {"XML_" #name, &libexpat.name},
#define CRYPTO_SYMBOL(name) {#name, &libcrypto.name},
static const Symbol curl_symbols[] = {CURL_FUNCTIONS(CURL_SYMBOL){0}};
static const Symbol expat_symbols[] = {EXPAT_FUNCTIONS(EXPAT_SYMBOL){0}};
static const Symbol crypto_symbols[] = {CRYPTO_FUNCTIONS(CRYPTO_SYMBOL){0}};

static bool load(const char *const *files, const Symbol *symbols, const char *title, Error *error) {
    void *library = NULL;
    for (const char *const *file = files; *file && !library; file++)
        library = dlopen(*file, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return fail(error, "object storage needs %s (%s): %s", title, files[0], dlerror());
    for (; symbols->name; symbols++) {
        void *address = dlsym(library, symbols->name);
        if (!address)
            return fail(error, "object storage needs %s; the one here lacks %s", title,
                        symbols->name);
        memcpy(symbols->slot, &address, sizeof address);
    }
    return true;
}

static void load_http(void) {
    if (!load(curl_files, curl_symbols, "libcurl 7.87 or later", &http_outcome) ||
        !load(expat_files, expat_symbols, "Expat", &http_outcome))
        return;
    const curl_version_info_data *version = libcurl.version_info(CURLVERSION_NOW);
    if (version->version_num < OLDEST_CURL)
        fail(&http_outcome, "object storage needs libcurl 7.87 or later, not %s", version->version);
    else if (libcurl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        fail(&http_outcome, "libcurl could not start");
}

static void load_crypto(void) {
    load(crypto_files, crypto_symbols, "OpenSSL's libcrypto", &crypto_outcome);
}

static bool report(const Error *outcome, Error *error) {
    if (outcome->kind != ERROR_NONE)
        *error = *outcome;
    return outcome->kind == ERROR_NONE;
}

bool http_libraries_load(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_http);
    return report(&http_outcome, error);
}

bool crypto_library_load(Error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_crypto);
    return report(&crypto_outcome, error);
}
