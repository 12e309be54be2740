// How a shard's manifest shows that we sealed it, for a version that no longer uses its MemWAL.
#pragma once

#include "memwal/shard/manifest.h"

// Lance has a UUID message here, of the drop that sealed the shard.
static inline ProtobufCBinaryData our_seal(void) {
    static const uint8_t seal[] = "\x0a\x10sqlite-lance.off";
    return (ProtobufCBinaryData){sizeof seal - 1, (uint8_t *)seal};
}

static inline bool shard_is_sealed_by_us(const Pb__ShardManifest *manifest) {
    return manifest->status == SHARD_SEALED && manifest->sealed_by.len == our_seal().len &&
           memcmp(manifest->sealed_by.data, our_seal().data, our_seal().len) == 0;
}
