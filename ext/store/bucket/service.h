// What differs between S3, Azure and Google. The rest of this folder works through these.
// Variables and headers follow Lance and its object_store crate, 0.14.2. The order of credentials,
// put-if-absent, paging and throttling follow each service's own documentation.
#pragma once

#include "store/http/complaint.h"
#include "store/http/credentials.h"
#include "store/http/exchange.h"
#include "store/store.h"

enum {
    REGION_SIZE = 64
};

// What the process has learnt about a bucket.
typedef struct {
    char region[REGION_SIZE]; // empty until the store has named it
    bool fit_for_writers;
} BucketFacts;

typedef struct Service Service;
typedef struct Parts Parts;

// How to reach one store's objects, for the length of one batch of requests.
typedef struct {
    const Service *service;
    const char *name;   // with "@host" after it if the uri names an account
    const char *prefix; // of every key: empty, or ending in a slash
    Environment environment;
    HttpOptions http;
    const char *identity; // tells the bucket from those of other endpoints
    const void *settings; // the service's own
    Credentials credentials;
    bool renewable;
    const char *denial; // the words for a request that is denied
    BucketFacts facts;
    unsigned changes; // of the credentials or the region, since the batch began
    Arena memory;
} Bucket;

typedef enum {
    FAILURE_FINAL,
    FAILURE_TRANSIENT, // the same request may work in a moment
    FAILURE_ABSENT,    // the store says that there is no such key
    FAILURE_EXPIRED,   // fresh credentials may work
    FAILURE_REGION,    // the bucket is in `region`, and we may go there
} FailureKind;

typedef struct {
    FailureKind kind;
    const char *cause; // NULL leaves it to the status
    char region[REGION_SIZE];
    char words[2 * REGION_SIZE + 64]; // room for a cause that is not constant
} Failure;

typedef struct {
    const char *code, *cause;
    FailureKind kind;
} KnownFailure;

typedef struct {
    const char *prefix; // whole, with the bucket's own
    bool recursive;
    const char *token;        // NULL for the first page
    const char *most_entries; // a number; NULL leaves it to the store
} PageQuery;

// The paths of the elements of a page, as xml_walk gives them. NULL where there is none.
typedef struct {
    const char *root;
    const char *file, *file_name, *size, *modified, *file_kind;
    const char *directory, *directory_name;
    const char *next_token, *is_truncated, *encoding;
} PageFormat;

typedef struct {
    const char *key;
    const Rope *content;
    bool conditional;
    const char *token; // to keep with the object; may be NULL
} Upload;

struct Service {
    const char *title;
    const char *variable_prefix; // as http_options_load takes it
    const char *condition;       // its name, for messages
    const char *token_header;    // by which a reply shows an object's token
    bool reads_from_end;         // it takes a range that counts from the end
    uint64_t largest_upload;     // in one request
    const PageFormat *page_format;
    const KnownFailure *known_failures; // ends with a zeroed one

    // Fills `settings`, `identity`, `denial`, and `credentials` or else `renewable`. Sends nothing.
    bool (*configure)(Bucket *bucket, Error *error);
    // For a renewable bucket. `credentials` is zeroed, or holds those that were refused.
    bool (*fetch_credentials)(Bucket *bucket, Error *error);

    // Each describes an exchange. For an object, the method is GET, HEAD or DELETE, and is set.
    void (*ask_about_object)(const Bucket *bucket, const char *key, Exchange *exchange);
    void (*ask_for_page)(const Bucket *bucket, const PageQuery *query, Exchange *exchange);
    bool (*ask_to_upload)(const Bucket *bucket, const Upload *upload, Exchange *exchange,
                          Error *error);
    bool (*upload_in_parts)(Bucket *bucket, const char *key, Parts *parts, Error *error);
    bool (*sign)(const Bucket *bucket, Exchange *exchange, Error *error);

    // Completes the complaint from headers, and judges what `known_failures` cannot.
    void (*diagnose)(const Bucket *bucket, const Exchange *exchange, Complaint *complaint,
                     Failure *failure);

    // The rest may be NULL.
    bool (*means_taken)(const Exchange *exchange); // besides the status 412
    // Whether the reply to a HEAD describes a directory, on a service that can have them.
    bool (*shows_directory)(const Exchange *exchange);
    // Deletes many keys with few requests, and says which are gone. The others are then deleted one
    // by one, so it fails only if that would be of no use.
    bool (*delete_many)(Bucket *bucket, const char *const *keys, size_t count, bool *gone,
                        Error *error);
};
