// Looks for a repeated key among a table's rows, one share of the keys at a time.
#include "upkeep/create/unique_keys.h"

#include "columnar/key.h"
#include "columnar/key_set.h"
#include "columnar/key_text.h"
#include "table/rows/key_scan.h"

#define KEY_MEMORY (256 * MIB)

// A key belongs to the share whose number is the low `bits` bits of its hash.
typedef struct {
    uint64_t number;
    unsigned bits;
} Share;

typedef struct {
    const Manifest *manifest;
    const Schema *keyed;
    bool show_values;
    Share share;
    VECTOR(Share) waiting;
    KeySet seen;
} Search;

static bool is_in_share(Bytes key, Share share) {
    return (key_hash(0, key) & ((UINT64_C(1) << share.bits) - 1)) == share.number;
}

// Keeps one half of the share, and leaves the other for a later reading.
static bool halve_share(Search *search, Error *error) {
    Share other = {search->share.number | UINT64_C(1) << search->share.bits,
                   search->share.bits + 1};
    KeySet kept = {0};
    bool ok = VECTOR_APPEND(&search->waiting, other) || fail_no_memory(error);
    search->share.bits++;
    for (size_t i = 0, number; ok && i < key_set_count(&search->seen); i++) {
        Bytes key = key_set_member(&search->seen, i);
        ok = !is_in_share(key, search->share) || key_set_add(&kept, key, &number, error);
    }
    key_set_free(&search->seen);
    search->seen = kept;
    return ok;
}

static bool fail_as_repeated(const Search *search, const KeyedRow *row, Error *error) {
    Buffer key = {0};
    if (search->show_values) {
        buffer_append_text(&key, ", such as ");
        key_describe(row->batch, row->row, &key);
    }
    const char *example = buffer_text(&key);
    fail(error, "%s: key: these columns hold duplicates%s, so they cannot be the primary key",
         search->manifest->file.store->uri, example ? example : "");
    buffer_free(&key);
    return false;
}

static bool visit_key(void *context, const KeyedRow *row, Error *error) {
    enum {
        MOST_BITS = 16 // keys that are huge or collide must not split the shares for ever
    };
    Search *search = context;
    size_t count = key_set_count(&search->seen), number;
    if (!is_in_share(row->key, search->share))
        return true;
    if (!key_set_add(&search->seen, row->key, &number, error))
        return false;
    if (number < count)
        return fail_as_repeated(search, row, error);
    return key_set_memory(&search->seen) <= KEY_MEMORY || search->share.bits == MOST_BITS ||
           halve_share(search, error);
}

static bool search_fragment(void *context, const Pb__Fragment *fragment, Error *error) {
    Search *search = context;
    return fragment_scan_keys(search->manifest, fragment, search->keyed,
                              (KeyVisitor){visit_key, search}, NULL, error);
}

bool keys_check_unique(Manifest *manifest, const Schema *keyed, bool show_values, Error *error) {
    Search search = {manifest, keyed, show_values};
    bool ok;
    while ((ok = fragments_visit(manifest, search_fragment, &search, error)) &&
           search.waiting.count) {
        search.share = search.waiting.items[--search.waiting.count];
        key_set_free(&search.seen);
    }
    key_set_free(&search.seen);
    VECTOR_FREE(&search.waiting);
    return ok;
}
