// Random bytes from the kernel.
#include "util/random.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

bool random_fill(void *out, size_t size, Error *error) {
    return getentropy(out, size) == 0 || fail(error, "no random bytes: %s", strerror(errno));
}
