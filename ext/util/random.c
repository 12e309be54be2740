// Random bytes from the kernel.
#include "util/random.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>
#include <uuid/uuid.h>

bool random_fill(void *out, size_t size, Error *error) {
    return getentropy(out, size) == 0 || fail(error, "no random bytes: %s", strerror(errno));
}

bool random_uuid(RandomUuid *uuid, Error *error) {
    if (!random_fill(uuid->bytes, sizeof uuid->bytes, error))
        return false;
    uuid->bytes[6] = (uint8_t)(0x40 | (uuid->bytes[6] & 0x0f));
    uuid->bytes[8] = (uint8_t)(0x80 | (uuid->bytes[8] & 0x3f));
    uuid_unparse_lower(uuid->bytes, uuid->text);
    return true;
}
