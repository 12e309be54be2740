// A stored field is known by its id if it has one, and otherwise by its name. Lance goes by names
// only where no sibling has an id, and drops the values of the fields that lack one; we keep them.
#include <stdlib.h>

#include "format/arrow/stored_schema.h"

typedef struct FieldIdentity {
    int32_t id; // -1 where the name counts
    Bytes name;
    const StoredField *field;
} FieldIdentity;

static FieldIdentity identity_of_stored(const FieldMatcher *matcher, const StoredField *field) {
    bool is_marker = matcher->marker && bytes_equal(field->name, bytes_of_text(matcher->marker));
    return (FieldIdentity){is_marker ? -1 : field->id, field->name, field};
}

static FieldIdentity identity_of_wanted(const Field *field) {
    return (FieldIdentity){field->is_marker ? -1 : field->id, bytes_of_text(field->name)};
}

static int compare_identities(const void *left, const void *right) {
    const FieldIdentity *a = left, *b = right;
    if (a->id != b->id)
        return a->id < b->id ? -1 : 1;
    return a->id < 0 ? bytes_compare(a->name, b->name) : 0;
}

static bool same_in_order(const FieldMatcher *matcher, const Field *fields, size_t count) {
    if (matcher->count != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        FieldIdentity stored = identity_of_stored(matcher, &matcher->stored[i]);
        FieldIdentity wanted = identity_of_wanted(&fields[i]);
        if (stored.id < 0 ? !bytes_equal(stored.name, wanted.name) : stored.id != wanted.id)
            return false;
    }
    return true;
}

bool field_matcher_init(FieldMatcher *matcher, const StoredField *stored, size_t stored_count,
                        const Field *fields, size_t field_count, bool top_level, Error *error) {
    *matcher = (FieldMatcher){stored, stored_count, top_level};
    for (size_t i = 0; i < field_count; i++)
        if (fields[i].is_marker)
            matcher->marker = fields[i].name;
    if (!stored_count || same_in_order(matcher, fields, field_count))
        return true;
    matcher->sorted = malloc(stored_count * sizeof *matcher->sorted);
    if (!matcher->sorted)
        return fail_no_memory(error);
    for (size_t i = 0; i < stored_count; i++)
        matcher->sorted[i] = identity_of_stored(matcher, &stored[i]);
    qsort(matcher->sorted, stored_count, sizeof *matcher->sorted, compare_identities);
    return true;
}

static bool search(const FieldMatcher *matcher, FieldIdentity wanted, const StoredField **match,
                   Error *error) {
    const FieldIdentity *first = matcher->sorted, *last = first + matcher->count - 1;
    const FieldIdentity *found =
        bsearch(&wanted, first, matcher->count, sizeof wanted, compare_identities);
    if (!found)
        return true;
    if ((found > first && compare_identities(found - 1, found) == 0) ||
        (found < last && compare_identities(found + 1, found) == 0))
        return fail(error, "two stored fields have its %s", wanted.id < 0 ? "name" : "id");
    *match = found->field;
    return true;
}

bool field_matcher_find(const FieldMatcher *matcher, const Field *field, size_t position,
                        const StoredField **match, Error *error) {
    *match = NULL;
    if (!matcher->sorted) {
        *match = matcher->count ? &matcher->stored[position] : NULL;
        return true;
    }
    FieldIdentity wanted = identity_of_wanted(field);
    if (wanted.id >= 0 && !search(matcher, wanted, match, error))
        return false;
    return *match || search(matcher, (FieldIdentity){-1, wanted.name}, match, error);
}

void field_matcher_free(FieldMatcher *matcher) {
    free(matcher->sorted);
    matcher->sorted = NULL;
}
