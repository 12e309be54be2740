// The tokens are little-endian, and the first is that of the cursor's entry.
#include "memwal/writer/shard/tokens.h"

enum {
    // A writer is seldom further behind than there are writers.
    MOST_TOKENS = 64,
    OF_NO_ROWS = 2 // for a fence or a cut; a token is odd
};

uint64_t flushed_token(const Pb__ShardManifest *manifest, uint64_t position) {
    uint64_t place = manifest->replay_after - position;
    return place < manifest->flushed_tokens.len / sizeof(uint64_t)
               ? load_u64(manifest->flushed_tokens.data + place * sizeof(uint64_t))
               : 0;
}

uint64_t flushed_rows_end(const Pb__ShardManifest *manifest, uint64_t foreign_end) {
    uint64_t end = manifest->replay_after;
    while (end > foreign_end && flushed_token(manifest, end) == OF_NO_ROWS)
        end--;
    return end;
}

bool flushed_tokens_write(Pb__ShardManifest *next, const Pb__ShardManifest *previous,
                          const MemTable *rows, Arena *arena, Error *error) {
    size_t count = size_min(MOST_TOKENS, next->replay_after);
    uint64_t *tokens = ARENA_ARRAY(arena, uint64_t, count);
    if (!tokens)
        return fail_no_memory(error);
    for (size_t place = 0; place < count; place++) {
        uint64_t position = next->replay_after - place;
        tokens[place] =
            position > previous->replay_after ? OF_NO_ROWS : flushed_token(previous, position);
    }
    for (size_t i = 0; i < rows->notes.count; i++) {
        const EntryNote *note = &rows->notes.items[i];
        if (note->token && next->replay_after - note->position < count)
            tokens[next->replay_after - note->position] = note->token;
    }
    next->has_flushed_tokens = true;
    next->flushed_tokens = (ProtobufCBinaryData){count * sizeof *tokens, (uint8_t *)tokens};
    return true;
}
