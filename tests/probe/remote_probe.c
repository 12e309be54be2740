// Lets a local store pass for a remote one, so that batching can be tested without a server.
#include "probe.h"
#include "store/backends.h"

#include <stdlib.h>

static bool pretend_remote;

PROBE void probe_pretend_remote(bool on);
void probe_pretend_remote(bool on) {
    pretend_remote = on;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
bool __real_local_store_open(const char *path, Store **opened, Error *error);
bool __wrap_local_store_open(const char *path, Store **opened, Error *error);
// NOLINTEND(bugprone-reserved-identifier)

bool __wrap_local_store_open(const char *path, Store **opened, Error *error) {
    if (!__real_local_store_open(path, opened, error))
        return false;
    if (pretend_remote || getenv("PROBE_PRETEND_REMOTE")) {
        (*opened)->traits = OBJECT_STORE_TRAITS;
        (*opened)->lock = NULL;
    }
    return true;
}
