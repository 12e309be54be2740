// Growable arrays of one type. A zeroed vector is empty. The macros take a pointer to the vector,
// and evaluate their arguments more than once.
#pragma once

#include <stdlib.h>
#include <string.h>

// Give it a name with typedef where a function takes one.
#define VECTOR(Type)                                                                               \
    struct {                                                                                       \
        Type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

// For the macros. When memory runs out it returns `items` and leaves `capacity` as it was.
void *vector_grow(void *items, size_t *capacity, size_t count, size_t extra, size_t item_size);

// For an array of many megabytes that is about to be filled: asks for large pages, since the faults
// of small ones cost as much as a sort.
void vector_will_fill(void *items, size_t size);

// Makes room for `extra` more items, and is false when memory runs out.
#define VECTOR_RESERVE(vector, extra)                                                              \
    ((extra) <= (vector)->capacity - (vector)->count ||                                            \
     ((vector)->items = vector_grow((vector)->items, &(vector)->capacity, (vector)->count, extra,  \
                                    sizeof *(vector)->items),                                      \
      (extra) <= (vector)->capacity - (vector)->count))

// Adds one zeroed item and returns it, or NULL when memory runs out.
#define VECTOR_PUSH(vector)                                                                        \
    (VECTOR_RESERVE(vector, 1) && (vector)->items                                                  \
         ? (memset(&(vector)->items[(vector)->count], 0, sizeof *(vector)->items),                 \
            &(vector)->items[(vector)->count++])                                                   \
         : NULL)

// Adds a copy of `item`, and is false when memory runs out.
#define VECTOR_APPEND(vector, item)                                                                \
    (VECTOR_RESERVE(vector, 1) && (vector)->items &&                                               \
     ((vector)->items[(vector)->count] = (item), ++(vector)->count))

#define VECTOR_SORT(vector, compare)                                                               \
    ((vector)->count > 1                                                                           \
         ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare)               \
         : (void)0)

// The item of a sorted vector that `compare` finds equal to `key`, or NULL.
#define VECTOR_SEARCH(vector, key, compare)                                                        \
    ((vector)->count                                                                               \
         ? bsearch(key, (vector)->items, (vector)->count, sizeof *(vector)->items, compare)        \
         : NULL)

#define VECTOR_FREE(vector) (free((vector)->items), (void)memset(vector, 0, sizeof *(vector)))
