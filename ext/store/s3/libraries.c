#include "store/s3/libraries.h"

#include "util/bytes.h"

#include <dlfcn.h>
#include <pthread.h>

// Older releases sign neither our headers nor our payload hash.
#define OLDEST_CURL CURL_VERSION_BITS(7, 87, 0)

#ifdef __APPLE__
static const char *const curl_files[] = {"libcurl.4.dylib", NULL};
static const char *const expat_files[] = {"libexpat.1.dylib", NULL};
#else
static const char *const curl_files[] = {"libcurl.so.4", "libcurl-gnutls.so.4", NULL};
static const char *const expat_files[] = {"libexpat.so.1", NULL};
#endif

CurlLibrary libcurl;
ExpatLibrary libexpat;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static Error outcome;

typedef struct {
    const char *name;
    void *slot;
} Symbol;

#define CURL_SYMBOL(name) {"curl_" #name, &libcurl.name},
#define EXPAT_SYMBOL(name) {"XML_" #name, &libexpat.name},
static const Symbol curl_symbols[] = {CURL_FUNCTIONS(CURL_SYMBOL){0}};
static const Symbol expat_symbols[] = {EXPAT_FUNCTIONS(EXPAT_SYMBOL){0}};

static bool load(const char *const *files, const Symbol *symbols, const char *title) {
    void *library = NULL;
    for (const char *const *file = files; *file && !library; file++)
        library = dlopen(*file, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return fail(&outcome, "S3 needs %s (%s): %s", title, files[0], dlerror());
    for (; symbols->name; symbols++) {
        void *address = dlsym(library, symbols->name);
        if (!address)
            return fail(&outcome, "S3 needs %s; the one here lacks %s", title, symbols->name);
        memcpy(symbols->slot, &address, sizeof address);
    }
    return true;
}

static void load_both(void) {
    if (!load(curl_files, curl_symbols, "libcurl 7.87 or later") ||
        !load(expat_files, expat_symbols, "Expat"))
        return;
    const curl_version_info_data *version = libcurl.version_info(CURLVERSION_NOW);
    if (version->version_num < OLDEST_CURL)
        fail(&outcome, "S3 needs libcurl 7.87 or later, not %s", version->version);
    else if (libcurl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        fail(&outcome, "libcurl could not start");
}

bool s3_libraries_load(Error *error) {
    pthread_once(&once, load_both);
    if (outcome.kind != ERROR_NONE)
        *error = outcome;
    return outcome.kind == ERROR_NONE;
}
