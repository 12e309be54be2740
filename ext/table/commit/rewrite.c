// Rewrite, which moves rows without changing them. It names every old fragment in full. Otherwise a
// Lance writer that lost to it would delete a moved row in its old place, and report success.
#include "table/commit/next_version.h"

#include "table/fragments.h"
#include "util/order.h"

typedef struct {
    uint64_t id;  // first, for order_by_u64
    size_t place; // among the removed ones
} Sought;

// The commit refuses an id that the version lacks.
static bool copy_removed(NextVersion *next, ProtobufCBinaryData *copies, Error *error) {
    size_t count = next->removed.count;
    Sought *sought = ARENA_ARRAY(&next->memory, Sought, count);
    if (!sought)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++)
        sought[i] = (Sought){next->removed.items[i], i};
    qsort(sought, count, sizeof *sought, order_by_u64);
    FragmentPosition position = {0};
    Fragment old;
    bool ok, found;
    while ((ok = fragments_next(next->source, &position, &old, &found, error)) && found) {
        const Sought *match = bsearch(&old.id, sought, count, sizeof *sought, order_by_u64);
        if (!match)
            continue;
        copies[match->place] = (ProtobufCBinaryData){
            old.encoded.size, (uint8_t *)arena_copy(&next->memory, old.encoded)};
        if (!copies[match->place].data)
            return fail_no_memory(error);
    }
    return ok;
}

bool next_version_as_rewrite(NextVersion *next, const RewriteGroup *groups, size_t count,
                             Error *error) {
    Pb__Rewrite *rewrite = NEXT_VERSION_OPERATION(next, rewrite, error);
    if (!rewrite)
        return false;
    ProtobufCBinaryData *old = ARENA_ARRAY(&next->memory, ProtobufCBinaryData, next->removed.count);
    Pb__RewriteGroup *messages = ARENA_ARRAY(&next->memory, Pb__RewriteGroup, count);
    rewrite->groups = ARENA_ARRAY(&next->memory, Pb__RewriteGroup *, count);
    if (!old || !messages || !rewrite->groups)
        return fail_no_memory(error);
    for (size_t i = 0, removed = 0, added = 0; i < count; i++) {
        Pb__RewriteGroup *message = rewrite->groups[rewrite->n_groups++] = &messages[i];
        pb__rewrite_group__init(message);
        message->old_fragments = old + removed;
        message->new_fragments = groups[i].added ? next->added.items + added : NULL;
        removed += message->n_old_fragments = groups[i].removed;
        added += message->n_new_fragments = groups[i].added;
    }
    return copy_removed(next, old, error);
}
