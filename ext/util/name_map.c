// Open addressing with a seeded hash.
#include "util/name_map.h"

#include "util/random.h"

#include <stdlib.h>

enum {
    FIRST_CAPACITY = 64
};

struct NameSlot {
    uint64_t hash;
    Bytes name;
    void *value; // NULL in a free slot
};

// The slot that holds the name, or the free one where it belongs.
static NameSlot *find_slot(const NameMap *map, uint64_t hash, Bytes name) {
    for (size_t at = hash;; at++) {
        NameSlot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->value || (slot->hash == hash && bytes_equal(slot->name, name)))
            return slot;
    }
}

static bool grow(NameMap *map, Error *error) {
    if (!map->capacity && !random_fill(&map->seed, sizeof map->seed, error))
        return false;
    NameMap grown = *map;
    grown.capacity = size_max(FIRST_CAPACITY, map->capacity * 2);
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return fail_no_memory(error);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *find_slot(&grown, map->slots[i].hash, map->slots[i].name) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

void name_map_free(NameMap *map) {
    free(map->slots);
    *map = (NameMap){0};
}

void *name_map_find(const NameMap *map, Bytes name) {
    return map->count ? find_slot(map, key_hash(map->seed, name), name)->value : NULL;
}

bool name_map_add(NameMap *map, const char *name, void *value, Error *error) {
    if (map->count >= map->capacity / 4 * 3 && !grow(map, error))
        return false;
    Bytes bytes = bytes_of_text(name);
    uint64_t hash = key_hash(map->seed, bytes);
    *find_slot(map, hash, bytes) = (NameSlot){hash, bytes, value};
    map->count++;
    return true;
}
