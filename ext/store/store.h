// All contact with storage. A Store is rooted at one uri, and a key is a '/'-separated name below
// it ("" is the root). A Store is used by one thread at a time.
#pragma once

#include "util/arena.h"
#include "util/calendar.h"
#include "util/interrupt.h"
#include "util/rope.h"

// The empty object by which an object store is tested for put-if-absent. It lies in the top
// directory of a key that was created or deleted, and is safe to delete.
#define STORE_MARKER_NAME ".if-none-match"

typedef enum {
    STORE_READ,    // bytes of one object; ERROR_ABSENT if there is none
    STORE_STAT,    // its size and time alone; ERROR_ABSENT likewise
    STORE_LIST,    // the names in a directory; a missing directory is an empty listing
    STORE_CREATE,  // put-if-absent: atomic and durable; ERROR_TAKEN if the name exists
    STORE_WRITE,   // durable but not atomic, for a fresh name that nothing refers to yet
    STORE_REPLACE, // for hints: atomic, but a power cut may bring back the object from before
    STORE_SYNC,    // makes an object and its name durable, whoever wrote it
    // Succeeds if the object is gone afterwards, so also if it never was there. It is not durable.
    // A symbolic link is itself removed, and a key that leads through one is refused.
    STORE_DELETE,
    // The same for an empty directory; ERROR_TAKEN if it holds something. A store without
    // directories has nothing to do.
    STORE_DELETE_DIRECTORY,
} StoreOperation;

typedef struct {
    uint64_t size;
    Instant modified;
    uint64_t mark; // a hash of the ETag and the like, from a READ or STAT in a bucket; otherwise 0
} StoreInfo;

// For an object that never changes, whether it is still the same one. A bucket's times are whole
// seconds, and the same bytes written again may have the same ETag, so it takes both.
static inline bool store_info_equal(StoreInfo a, StoreInfo b) {
    return a.size == b.size && a.modified.seconds == b.modified.seconds &&
           a.modified.nanos == b.modified.nanos && (a.mark == b.mark || !a.mark || !b.mark);
}

typedef struct {
    const char *name;  // relative to the listed directory
    bool is_directory; // a recursive listing has directories only where it did not enter them
    StoreInfo info;    // of files, when the request asked for details
    bool is_link;      // a symbolic one; the rest describes its target
} StoreEntry;

typedef struct {
    StoreEntry *entries; // in no particular order
    size_t count;
    bool exists;    // the directory is there; on an object store, something lies under it
    bool truncated; // only with first_page_only: these are the first names in byte order
    size_t capacity;
    Arena name_memory;
} StoreListing;

typedef struct Store Store;
typedef struct ReadAhead ReadAhead;
typedef struct Turns Turns;

// Hides files from READ, STAT and LIST. It is the first member of what it needs.
typedef struct Veil {
    bool (*hides)(const struct Veil *veil, const char *key);
} Veil;

typedef struct {
    Store *store;
    const char *key;
    uint64_t size;
} StoreObject;

// What store_start leaves open, for the request to finish. Zeroed, it is nothing.
typedef struct {
    int (*close)(int file);
    int file;
} HeadStart;

// A file that one READ leaves open for the next of the same key. Zeroed, it is none, and a store
// need not use it. store_abandon closes `open`.
typedef struct {
    HeadStart open;
    StoreInfo info;
} KeptFile;

// Set the operation, the key and that operation's inputs, and leave the rest zero. A request may
// be run again with new inputs, and then reuses its memory.
typedef struct {
    StoreOperation operation;
    const char *key;

    // READ takes `length` bytes from `offset`, or fewer where the object ends first; with
    // `from_end`, its last `length` bytes. With a `length` of 0 it takes the whole object, and
    // refuses one over `limit` bytes before reading it.
    uint64_t offset;
    uint64_t length;
    bool from_end;
    uint64_t limit;
    KeptFile *kept; // or NULL

    bool keeps_turn; // no other task of store/turns.h may run meanwhile

    bool directory; // STAT: of a directory and not a file, where the store has directories

    // LIST, whose key may end in a slash
    bool recursive;       // does not enter links to directories
    bool details;         // fill each entry's info
    bool first_page_only; // a store with sorted, paged listings may stop after one request
    size_t page_entries;  // a wish for the size of that first page; 0 leaves it to the store
    // Only names that start with eight binary digits are wanted, and others may be left out. A
    // store with paged listings can then ask for many pages at once.
    bool binary_names;
    // If set, it gets each entry, which lasts for the call, and `listing` keeps none.
    bool (*visit)(void *context, const StoreEntry *entry, Error *error);
    void *visit_context;

    const Rope *content; // CREATE, WRITE, REPLACE
    // For store/copy.h: the bytes are this object's, and `content` is empty. In a bucket only
    // WRITE.
    const StoreObject *origin;
    // CREATE, REPLACE: the object survives a killed process, but until a SYNC of its key a power
    // cut may take it, or leave its name with only a part of the content.
    bool unsynced;
    bool optional; // REPLACE: not worth a wait, so a store that is busy is not asked again
    // CREATE, WRITE: also makes the store's root and what is missing above it, durably. Otherwise
    // a table that was deleted stays deleted.
    bool makes_root;
    bool unlocks; // CREATE: the store's lock may go once the object has its name, ahead of a sync

    HeadStart head_start; // WRITE, SYNC; running the request uses it up

    const Veil *veil; // store_run copies the store's

    Error error;       // kind ERROR_NONE on success; the message names the object
    bool maybe_done;   // a failed CREATE may have published the object all the same
    bool was_in_doubt; // ERROR_TAKEN rests only on whose object lay there after the upload
    StoreInfo info;    // READ, STAT: of the whole object
    Buffer data;       // READ
    StoreListing listing;
} StoreRequest;

// What the layers above need to know about a backend, so that none asks which one it is.
typedef struct {
    size_t requests_at_once; // worth running as one batch; 1 where a batch saves nothing
    size_t read_bytes;       // a good size for each read of a file that is read in pieces
    size_t first_read_bytes; // and for a first read, which may turn out to be all that is needed
    bool needs_sync;         // a write can succeed before it is durable, so SYNC does something
    bool cheap_requests;     // one more small request, such as a look before a write, is no burden
    bool lists_details;      // a listing has sizes and times at no extra cost
    // Directories exist by themselves, a name is a file or a directory but never both, there may
    // be links, and `location` is a path.
    bool has_directories;
    // Lance can be set up to commit versions here through DynamoDB or a catalog service, and
    // storage does not show whether it is.
    bool may_have_catalog;
} StoreTraits;

extern const StoreTraits FILE_SYSTEM_TRAITS, OBJECT_STORE_TRAITS;

typedef enum {
    STORE_UNLOCKED,
    STORE_LOCK_SHARED,
    STORE_LOCK_EXCLUSIVE
} StoreLock;

// A backend embeds this as its first member.
struct Store {
    // Carries out every request, in any order or at once, and sets each one's outcome. Requests
    // that already hold an error were refused by store_run and are skipped.
    void (*run)(Store *store, StoreRequest *requests, size_t count);
    bool (*start)(Store *store, StoreRequest *request);      // optional; see store_start
    void (*stage)(Store *store, const StoreRequest *create); // optional; NULL drops what it has
    // Optional, like the next. It does not wait, and fails with ERROR_BUSY.
    bool (*lock)(Store *store, StoreLock kind, Error *error);
    void (*unlock)(Store *store);
    void (*close)(Store *store);
    char *uri;      // for messages: as the user gave it, without a trailing slash
    char *location; // the same for every spelling of one place: a real path, or a uri
    StoreTraits traits;
    Interrupt interrupt;
    StoreLock held;
    ReadAhead *ahead; // see read_ahead.h
    Turns *turns;     // see turns.h; set while a task has its turn
    const Veil *veil; // or NULL
};

// Accepts a path, a file uri or the uri of a bucket, inside LANCE_SQLITE_ROOTS if that is set. It
// neither uses the network nor requires the place to exist.
MUST_USE bool store_open(const char *uri, Interrupt interrupt, Store **store, Error *error);
void store_close(Store *store);

// True if requests to the store of this uri would use the network.
bool store_uri_needs_network(const char *uri);

// False for a key that could lead outside the root. store_run refuses those.
bool store_key_is_safe(const char *key);

// Runs independent requests together. Each has its own outcome in its `error`.
void store_run(Store *store, StoreRequest *requests, size_t count);
// The same, but fails with the first request's error if any has one.
MUST_USE bool store_run_all(Store *store, StoreRequest *requests, size_t count, Error *error);
// Gives a WRITE or a SYNC a head start, so that the disk works while the caller does. It may do
// nothing. The request is still to be run, or else its head start abandoned. Several threads may
// call this at once, and it checks no interrupt. A WRITE that has a head start may be given further
// content and started again: the earlier bytes are then synced, and these follow them.
MUST_USE bool store_start(Store *store, StoreRequest *request, Error *error);
// What a WRITE has written stays.
void store_abandon(HeadStart *head_start);
void store_request_free(StoreRequest *request);

// How long to wait for a lock. It is asked only if there is a wait. Zeroed, it is none.
typedef struct {
    int (*milliseconds)(void *context);
    void *context;
} Patience;

// Takes the lock that all Stores of this place contend for, or fails with ERROR_BUSY. It hinders no
// request, and an object store has none. A shared one is given up before an exclusive one is taken.
MUST_USE bool store_lock(Store *store, StoreLock kind, Patience patience, Error *error);
void store_unlock(Store *store);
// Does the slow part of a CREATE ahead of the lock, so that others need not wait for it. It may do
// nothing. Until store_unlock, it serves one CREATE with the same directory and content.
void store_stage(Store *store, const StoreRequest *create);

// Single requests. `data` and `listing` start zeroed or hold an earlier result, and the caller
// frees them whatever the outcome.
MUST_USE bool store_read(Store *store, const char *key, uint64_t limit, Buffer *data, Error *error);
MUST_USE bool store_stat(Store *store, const char *key, StoreInfo *info, Error *error);
// A CREATE, WRITE or REPLACE.
MUST_USE bool store_put(Store *store, StoreOperation operation, const char *key, Bytes content,
                        Error *error);
MUST_USE bool store_list(Store *store, const char *key, StoreListing *listing, Error *error);
void store_listing_free(StoreListing *listing);

// Says how far the work on this store's table has come; see util/interrupt.h. SQLite cuts a line
// after some 200 bytes, so the uri comes last.
#define store_progress(store, format, ...)                                                         \
    progress_report((store)->interrupt, format " (%s)", __VA_ARGS__, (store)->uri)

// Puts the object's full name before the error's message, and is false.
#define fail_in_object(error, store, key)                                                          \
    fail_within(error, "%s%s%s", (store)->uri, (key)[0] ? "/" : "", key)

// For backends.
MUST_USE bool store_listing_add(StoreRequest *request, const StoreEntry *entry, Error *error);
MUST_USE bool store_check_size(const StoreRequest *request, uint64_t size, Error *error);

// Directories that hold no file. A disk keeps them, and so does Azure with a hierarchical
// namespace.
// Whether a file or a link lies anywhere below `key`. What has a dot before its name, or before
// that of a directory below `key`, does not count.
MUST_USE bool store_holds_files(Store *store, const char *key, bool *holds, Error *error);

// Removes these directories and those below them, as far as they hold no file.
MUST_USE bool store_delete_directories(Store *store, const char *const *keys, size_t count,
                                       Error *error);
