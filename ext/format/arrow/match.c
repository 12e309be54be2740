// A stored field is known by its id if it has one, and otherwise by its name. Lance goes by names
// only where no sibling has an id, and drops the values of the fields that lack one; we keep them.
#include <stdlib.h>

#include "format/arrow/stored_schema.h"
#include "format/arrow/wire.h"

typedef struct {
    int32_t id; // -1 where the name counts
    Bytes name;
} Identity;

static Identity identity_of(int32_t id, Bytes name, bool top_level) {
    bool tombstone = top_level && bytes_equal(name, bytes_of_text(ARROW_TOMBSTONE));
    return (Identity){tombstone ? -1 : id, name};
}

static int compare_identities(Identity a, Identity b) {
    if (a.id != b.id)
        return a.id < b.id ? -1 : 1;
    return a.id < 0 ? bytes_compare(a.name, b.name) : 0;
}

static int compare_stored(const void *left, const void *right, bool top_level) {
    const StoredField *a = *(const StoredField *const *)left;
    const StoredField *b = *(const StoredField *const *)right;
    return compare_identities(identity_of(a->id, a->name, top_level),
                              identity_of(b->id, b->name, top_level));
}

static int compare_top_level(const void *left, const void *right) {
    return compare_stored(left, right, true);
}

static int compare_nested(const void *left, const void *right) {
    return compare_stored(left, right, false);
}

static bool same_in_order(const FieldMatcher *matcher, const Field *fields, size_t count) {
    if (matcher->count != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        const StoredField *field = &matcher->stored[i];
        Identity stored = identity_of(field->id, field->name, matcher->top_level);
        Identity wanted =
            identity_of(fields[i].id, bytes_of_text(fields[i].name), matcher->top_level);
        if (stored.id < 0 ? !bytes_equal(stored.name, wanted.name) : stored.id != wanted.id)
            return false;
    }
    return true;
}

bool field_matcher_init(FieldMatcher *matcher, const StoredField *stored, size_t stored_count,
                        const Field *fields, size_t field_count, bool top_level, Error *error) {
    *matcher = (FieldMatcher){stored, stored_count, top_level};
    if (!stored_count || same_in_order(matcher, fields, field_count))
        return true;
    matcher->sorted = malloc(stored_count * sizeof *matcher->sorted);
    if (!matcher->sorted)
        return fail_no_memory(error);
    for (size_t i = 0; i < stored_count; i++)
        matcher->sorted[i] = &stored[i];
    qsort(matcher->sorted, stored_count, sizeof *matcher->sorted,
          top_level ? compare_top_level : compare_nested);
    return true;
}

static int compare_at(const FieldMatcher *matcher, size_t index, Identity wanted) {
    const StoredField *field = matcher->sorted[index];
    return compare_identities(identity_of(field->id, field->name, matcher->top_level), wanted);
}

static bool search(const FieldMatcher *matcher, Identity wanted, const StoredField **match,
                   Error *error) {
    size_t low = 0, high = matcher->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_at(matcher, middle, wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == matcher->count || compare_at(matcher, low, wanted) != 0)
        return true;
    if (low + 1 < matcher->count && compare_at(matcher, low + 1, wanted) == 0)
        return fail(error, "two stored fields have its %s", wanted.id < 0 ? "name" : "id");
    *match = matcher->sorted[low];
    return true;
}

bool field_matcher_find(const FieldMatcher *matcher, const Field *field, size_t position,
                        const StoredField **match, Error *error) {
    *match = NULL;
    if (!matcher->sorted) {
        *match = matcher->count ? &matcher->stored[position] : NULL;
        return true;
    }
    Identity wanted = identity_of(field->id, bytes_of_text(field->name), matcher->top_level);
    if (wanted.id >= 0 && !search(matcher, wanted, match, error))
        return false;
    return *match || search(matcher, (Identity){-1, wanted.name}, match, error);
}

void field_matcher_free(FieldMatcher *matcher) {
    free(matcher->sorted);
    matcher->sorted = NULL;
}
