// Random bytes for names that must not collide.
#pragma once

#include "util/error.h"

#include <stddef.h>

// At most 256 bytes, from the kernel each time, so that forked processes never share names.
MUST_USE bool random_fill(void *out, size_t size, Error *error);
