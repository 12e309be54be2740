// Reads lists and structs of version 2.0, a column at a time. The items of a list are in columns of
// their own, with their own page breaks, and a struct is never null.
#include "format/lance_file/read/fields/binding.h"

#include "format/lance_file/read/values/append.h"

enum {
    MOST_LISTS = 4096 // in one step
};

// The earliest files have a string as a list of bytes, which are appended to the string's values.
static bool read_bytes(Decoding *decoding, ArrayColumn *array, uint64_t first, size_t count,
                       Column *out, Error *error) {
    Column bytes = {array->field};
    bool ok = true;
    for (size_t done; ok && bytes.length < count;) {
        uint64_t start = first + bytes.length;
        size_t step = count - bytes.length;
        ok = array_seek(array, &start, &step, error) &&
             array_append(decoding, array, start, step, SIZE_MAX, &bytes, &done, error);
    }
    if (ok)
        buffer_append(&out->values, bytes.values.data, count);
    column_free(&bytes);
    return ok && buffer_check(&out->values, error);
}

// Reads the items of as many of the lists as fit the room, and all those of the first.
static bool read_items(Decoding *decoding, const BoundField *list, size_t *count, size_t room,
                       Column *out, Error *error) {
    const uint64_t *offsets = list->array->offsets.items;
    uint64_t first = list->first_items[list->array->page_number] + offsets[0];
    size_t item_bytes = list->bytes ? 1 : field_slot_bytes(list->field->children);
    *count = count_fitting(offsets, *count, room / item_bytes);
    size_t wanted = offsets[*count] - offsets[0], needed = offsets[1] - offsets[0], done = 0, more;
    if (list->bytes)
        return read_bytes(decoding, list->bytes, first, wanted, out, error);
    Column *items = out->children;
    size_t start = items->length;
    if (wanted &&
        !assemble_from_arrays(decoding, list->children, first, wanted, room, items, &done, error))
        return false;
    for (; done < needed; done += more)
        if (!assemble_from_arrays(decoding, list->children, first + done, needed - done, SIZE_MAX,
                                  items, &more, error))
            return false;
    *count = count_fitting(offsets, *count, done);
    column_truncate(items, start + (offsets[*count] - offsets[0]));
    return true;
}

static bool read_lists(Decoding *decoding, const BoundField *list, uint64_t first, size_t count,
                       size_t room, Column *out, size_t *done, Error *error) {
    ArrayColumn *array = list->array;
    size_t start = list->bytes ? out->values.size : out->children->length;
    *done = size_min(count, MOST_LISTS);
    if (!array_read_lists(decoding, array, first, *done, error) ||
        !read_items(decoding, list, done, room, out, error) ||
        !decoding_spend(decoding, *done, sizeof(uint64_t), error))
        return false;
    uint64_t *ends = column_extend_offsets(out, *done);
    if (!ends)
        return fail_no_memory(error);
    for (size_t i = 0; i < *done; i++)
        ends[i] = start + (array->offsets.items[i + 1] - array->offsets.items[0]);
    return column_add_slots(out, *done, array->validity.data, 0, error);
}

static bool read_struct(Decoding *decoding, const BoundField *bound, uint64_t first, size_t count,
                        size_t room, Column *out, size_t *done, Error *error) {
    size_t members = bound->field->child_count;
    bool deferred = false;
    *done = count;
    for (size_t i = 0; i < members; i++) {
        size_t read;
        if (assemble_from_arrays(decoding, &bound->children[i], first, *done, room / members,
                                 &out->children[i], &read, error))
            *done = read;
        else if (decoding->ranges.deferred)
            deferred = true;
        else
            return false;
        decoding->ranges.deferred = false;
    }
    decoding->ranges.deferred = deferred;
    for (size_t i = 0; i < members; i++)
        column_truncate(&out->children[i], out->length + *done);
    return !deferred && decoding_spend(decoding, *done, 1, error) &&
           column_add_slots(out, *done, NULL, 0, error);
}

static bool read_step(Decoding *decoding, const BoundField *bound, uint64_t first, size_t count,
                      size_t room, Column *out, size_t *done, Error *error) {
    if (!bound->stored)
        return append_nulls(decoding, *done = count, out, error);
    if (bound->field->type.kind == TYPE_STRUCT && (bound->children || !bound->field->child_count))
        return read_struct(decoding, bound, first, count, room, out, done, error);
    if (!array_seek(bound->array, &first, &count, error))
        return false;
    if (bound->first_items)
        return read_lists(decoding, bound, first, count, room, out, done, error);
    bool ok = array_append(decoding, bound->array, first, count, room,
                           member_order_borrow(bound->order, out), done, error);
    member_order_return(bound->order, out);
    return ok;
}

bool assemble_from_arrays(Decoding *decoding, const BoundField *bound, uint64_t first, size_t count,
                          size_t room, Column *out, size_t *done, Error *error) {
    size_t spent = decoding->spent;
    *done = 0;
    do {
        size_t step, blobs = decoding->blobs.count;
        if (!read_step(decoding, bound, first + *done, count - *done,
                       decoding_room(decoding, spent, room), out, &step, error))
            return false;
        conversion_drop_cut_blobs(decoding, blobs);
        *done += step;
    } while (*done < count && decoding_room(decoding, spent, room));
    return true;
}
