// The blocks of an arena.
#include "util/arena.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

// Under AddressSanitizer each allocation gets a block of its own, so that overruns are seen.
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ARENA_SEPARATE_BLOCKS
#endif
#elif defined(__SANITIZE_ADDRESS__)
#define ARENA_SEPARATE_BLOCKS
#endif

enum {
    FIRST_BLOCK_SIZE = 2 * 1024,
    LARGEST_SHARED_BLOCK_SIZE = 64 * 1024
};

struct ArenaBlock {
    ArenaBlock *older;
    size_t used;
    size_t capacity;
    alignas(max_align_t) uint8_t data[];
};

static void free_blocks(ArenaBlock *block) {
    while (block) {
        ArenaBlock *older = block->older;
        free(block);
        block = older;
    }
}

void arena_free(Arena *arena) {
    free_blocks(arena->newest);
    arena->newest = NULL;
}

void arena_reset(Arena *arena) {
    if (!arena->newest)
        return;
    free_blocks(arena->newest->older);
    arena->newest->older = NULL;
    arena->newest->used = 0;
}

static size_t next_capacity(const ArenaBlock *newest, size_t needed) {
#ifdef ARENA_SEPARATE_BLOCKS
    (void)newest;
    return needed;
#else
    size_t usual = newest ? newest->capacity * 2 : FIRST_BLOCK_SIZE;
    return size_max(needed, size_min(usual, LARGEST_SHARED_BLOCK_SIZE));
#endif
}

void *arena_allocate(Arena *arena, size_t size) {
    if (size > SIZE_MAX / 4)
        return NULL;
    ArenaBlock *block = arena->newest;
    if (!block || block->used + size > block->capacity) {
        size_t capacity = next_capacity(block, size);
        block = malloc(sizeof *block + capacity);
        if (!block)
            return NULL;
        *block = (ArenaBlock){.older = arena->newest, .capacity = capacity};
        arena->newest = block;
    }
    void *at = block->data + block->used;
    size_t step = alignof(max_align_t);
    block->used = size_min(block->capacity, block->used + (size + step - 1) / step * step);
    return at;
}

void *arena_allocate_zeroed(Arena *arena, size_t count, size_t size) {
    size_t total;
    void *at = checked_multiply(count, size, &total) ? arena_allocate(arena, total) : NULL;
    return at ? memset(at, 0, total) : NULL;
}

char *arena_copy(Arena *arena, Bytes bytes) {
    char *copy = arena_allocate(arena, bytes.size + 1);
    if (!copy)
        return NULL;
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = 0;
    return copy;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : arena_allocate(arena, (size_t)length + 1);
    if (!text)
        return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}
