// Many allocations that are freed together. A zeroed Arena is empty. Allocators return NULL when
// memory runs out.
#pragma once

#include "util/bytes.h"
#include "util/error.h"

typedef struct ArenaBlock ArenaBlock;

typedef struct {
    ArenaBlock *newest;
} Arena;

void arena_free(Arena *arena);
// Forgets every allocation but keeps one block, for an arena that is refilled for each row.
void arena_reset(Arena *arena);

void *arena_allocate(Arena *arena, size_t size);
void *arena_allocate_zeroed(Arena *arena, size_t count, size_t size);
#define ARENA_ARRAY(arena, Type, count) ((Type *)arena_allocate_zeroed(arena, count, sizeof(Type)))

// A copy with a NUL after it.
char *arena_copy(Arena *arena, Bytes bytes);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2);
