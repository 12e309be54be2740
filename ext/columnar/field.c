// Questions about a field and those under it.
#include "columnar/field.h"

#include <stdlib.h>

const Field *field_find_unsupported(const Field *field) {
    const Field *found = field->read_only ? field : NULL;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = field_find_unsupported(&field->children[i]);
    return found;
}

bool field_check_writable(const Field *field, Error *error) {
    const Field *odd = field_find_unsupported(field);
    return !odd || fail(error, "column '%s' has an unsupported type, which cannot be written: %s",
                        field->name, odd->refusal ? odd->refusal : odd->logical_type);
}

const Field *field_find_unreadable(const Field *field) {
    const Field *found = field->type.kind == TYPE_UNSUPPORTED ? field : NULL;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = field_find_unreadable(&field->children[i]);
    return found;
}

bool field_has_blobs(const Field *field) {
    bool found = field->storage == STORAGE_BLOB;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = field_has_blobs(&field->children[i]);
    return found;
}

static int compare_name_with_member(const void *name, const void *member) {
    return bytes_compare(*(const Bytes *)name,
                         bytes_of_text((*(const Field *const *)member)->name));
}

const Field *field_find_member(const Field *field, Bytes name) {
    const Field *const *found =
        (const Field *const *)bsearch(&name, (const void *)field->by_name, field->child_count,
                                      sizeof(Field *), compare_name_with_member);
    return found ? *found : NULL;
}

size_t field_slot_bytes(const Field *field) {
    if (type_has_offsets(&field->type))
        return sizeof(uint64_t);
    size_t size = field->type.width;
    for (size_t i = 0; i < field->child_count; i++)
        size += field_slot_bytes(&field->children[i]);
    if (field->type.kind == TYPE_FIXED_LIST)
        size *= field->type.dimension;
    return size_min(size_max(size, 1), LIMIT_FIXED_ROW_BYTES + 1);
}
