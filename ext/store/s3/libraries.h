// libcurl and Expat, loaded on first use: libcurl brings some thirty libraries with it, which
// would take longer to load than a query on a local table takes to run.
#pragma once

#include "util/error.h"

#include <curl/curl.h>
#include <expat.h>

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

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a member's name
#define CURL_MEMBER(name) __typeof__(curl_##name) *name;
#define EXPAT_MEMBER(name) __typeof__(XML_##name) *name;
// NOLINTEND(bugprone-macro-parentheses)

typedef struct {
    CURL_FUNCTIONS(CURL_MEMBER)
} CurlLibrary;

typedef struct {
    EXPAT_FUNCTIONS(EXPAT_MEMBER)
} ExpatLibrary;

// Constant once s3_libraries_load has succeeded.
extern CurlLibrary libcurl;
extern ExpatLibrary libexpat;

MUST_USE bool s3_libraries_load(Error *error);
