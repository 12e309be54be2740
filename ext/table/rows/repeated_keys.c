// Keeps the keys of one share at a time. A key belongs to the share whose number is the low bits of
// its hash.
#include "table/rows/repeated_keys.h"
#include "columnar/key.h"

enum {
    MOST_SHARE_BITS = 16 // keys that are huge or collide must not split the shares for ever
};

static bool is_in_share(const KeySearch *search, Bytes key) {
    return !search->share_bits ||
           (key_hash(0, key) & ((UINT64_C(1) << search->share_bits) - 1)) == search->share;
}

// Keeps one half of the share, and leaves the other for a later reading.
static bool halve_share(KeySearch *search, Error *error) {
    KeySet kept = {0};
    bool ok = true;
    search->share_bits++;
    for (size_t i = 0, number; ok && i < key_set_count(&search->keys); i++) {
        Bytes key = key_set_member(&search->keys, i);
        if (is_in_share(search, key) && (ok = key_set_add(&kept, key, &number, error)))
            search->sightings.items[number] = search->sightings.items[i];
    }
    key_set_free(&search->keys);
    search->keys = kept;
    search->sightings.count = key_set_count(&kept);
    return ok;
}

static bool visit_known(void *context, const KeyedRow *row, Error *error) {
    KeySearch *search = context;
    KeySighting *sighting = &search->sightings.items[row->member];
    sighting->repeats += sighting->repeats < UINT32_MAX;
    sighting->marks |= search->marks;
    if (search->holder != sighting->first)
        sighting->other = search->holder;
    return !search->repeat || search->repeat(search, row, sighting, error);
}

static bool visit_any(void *context, const KeyedRow *row, Error *error) {
    KeySearch *search = context;
    KeyedRow numbered = *row;
    KeySighting first = {search->holder, .marks = search->marks};
    if (!is_in_share(search, row->key))
        return true;
    if (!key_set_add(&search->keys, row->key, &numbered.member, error))
        return false;
    if (numbered.member < search->sightings.count)
        return visit_known(search, &numbered, error);
    if (!VECTOR_APPEND(&search->sightings, first))
        return fail_no_memory(error);
    return !search->max_bytes || search->share_bits == MOST_SHARE_BITS ||
           key_set_memory(&search->keys) + search->sightings.count * sizeof first <=
               search->max_bytes ||
           halve_share(search, error);
}

KeyVisitor key_search_visitor(KeySearch *search, bool only_known) {
    return only_known ? (KeyVisitor){visit_known, search, &search->keys}
                      : (KeyVisitor){visit_any, search};
}

static bool search_share(KeySearch *search, uint64_t share, unsigned bits, Error *error) {
    search->share = share;
    search->share_bits = bits;
    bool ok = search->read(search, error);
    for (size_t i = 0; i < search->sightings.count; i++)
        search->repeats += search->sightings.items[i].repeats;
    key_set_free(&search->keys);
    VECTOR_FREE(&search->sightings);
    for (unsigned halved_to = search->share_bits; ok && bits < halved_to; bits++)
        ok = search_share(search, share | UINT64_C(1) << bits, bits + 1, error);
    return ok;
}

bool key_search_run(KeySearch *search, Error *error) {
    return search_share(search, 0, 0, error);
}

void keyed_row_name(const KeyedRow *row, bool show_values, Buffer *out) {
    buffer_append_text(out, show_values ? "the key " : "a key");
    if (show_values)
        key_describe(row->batch, row->row, out);
}
