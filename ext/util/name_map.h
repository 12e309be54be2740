// A hash table from names to pointers. A zeroed NameMap is empty. Names are borrowed.
#pragma once

#include "util/error.h"
#include "util/hash.h"

typedef struct NameSlot NameSlot;

typedef struct {
    NameSlot *slots;
    size_t capacity;
    size_t count;
    uint64_t seed; // random, so that a table cannot be filled with names that collide
} NameMap;

void name_map_free(NameMap *map);
// NULL when the name is not there.
void *name_map_find(const NameMap *map, Bytes name);
// The name must be new and the value not NULL.
MUST_USE bool name_map_add(NameMap *map, const char *name, void *value, Error *error);
