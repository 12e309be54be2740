// Replaces malloc for the whole process, so SQLite, libc and every library go through it too.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Makes one allocation fail, counting from 1. With 0, none does.
void allocator_fail_at(size_t number);
bool allocator_has_failed(void);

// The bytes that are allocated now.
size_t allocator_in_use(void);
