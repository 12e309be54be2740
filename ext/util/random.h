// Random bytes for names that must not collide.
#pragma once

#include "util/error.h"

#include <stddef.h>
#include <stdint.h>

// At most 256 bytes, from the kernel each time, so that forked processes never share names.
MUST_USE bool random_fill(void *out, size_t size, Error *error);

typedef struct {
    uint8_t bytes[16];
    char text[37]; // hyphenated
} RandomUuid;

// A UUID of version 4.
MUST_USE bool random_uuid(RandomUuid *uuid, Error *error);
