// Reads lists and structs from repetition and definition levels. Each leaf repeats the shape of all
// that is around it, and the leaves must agree.
#include "format/lance_file/read/fields/binding.h"

typedef enum {
    SHAPE_VALUE,
    SHAPE_NULL,
    SHAPE_EMPTY,
} Shape;

static bool refuse_levels(Error *error) {
    return fail_damaged(error, "its levels do not describe one value");
}

// What the entry at each leaf's cursor says about this field.
static bool read_shape(Decoding *decoding, const BoundField *bound, Shape *shape, Error *error) {
    for (size_t i = 0; i < bound->leaf_count; i++) {
        Leaf *leaf = bound->leaves[i];
        if (!leaf_fill(decoding, leaf, error))
            return false;
        uint16_t level = leaf_definition(leaf, leaf->entry);
        size_t step = leaf->layers->step[level];
        Shape said = step > bound->step              ? SHAPE_VALUE
                     : leaf->layers->is_empty[level] ? SHAPE_EMPTY
                                                     : SHAPE_NULL;
        bool begins =
            !leaf->repetition || leaf->repetition[leaf->entry] >= leaf->steps.lists[bound->step];
        if (step < bound->step || !begins || (i && said != *shape))
            return refuse_levels(error);
        *shape = said;
    }
    return true;
}

// Whether the entry at each leaf's cursor begins another item of this list.
static bool list_goes_on(Decoding *decoding, const BoundField *list, bool *goes_on, Error *error) {
    for (size_t i = 0; i < list->leaf_count; i++) {
        Leaf *leaf = list->leaves[i];
        bool more = leaf->entry < leaf->chunk.entries || !leaf->chunk.ends_row;
        if (more && !leaf_fill(decoding, leaf, error))
            return false;
        size_t level = more ? leaf->repetition[leaf->entry] : SIZE_MAX;
        size_t own = leaf->steps.lists[list->step] - 1U;
        if (level < own || (i && *goes_on != (level == own)))
            return refuse_levels(error);
        *goes_on = level == own;
    }
    return true;
}

static bool read_leaf(Decoding *decoding, const BoundField *bound, size_t count, size_t room,
                      Column *out, size_t *done, Error *error) {
    bool ok = leaf_append(decoding, bound->leaves[0], count, room,
                          member_order_borrow(bound->order, out), done, error);
    member_order_return(bound->order, out);
    return ok;
}

// The items of the innermost list that lie in this chunk are appended at once.
static bool read_leaf_items(Decoding *decoding, const BoundField *item, Column *out, Error *error) {
    Leaf *leaf = item->leaves[0];
    size_t end = leaf->entry + 1;
    while (end < leaf->chunk.entries && !leaf->repetition[end])
        end++;
    for (size_t entry = leaf->entry; leaf->definition && entry < end; entry++)
        if (leaf->layers->step[leaf->definition[entry]] < item->step)
            return refuse_levels(error);
    for (size_t done; leaf->entry < end;)
        if (!read_leaf(decoding, item, end - leaf->entry, SIZE_MAX, out, &done, error))
            return false;
    return true;
}

static bool read_value(Decoding *decoding, const BoundField *bound, Column *out, Error *error);

static bool read_content(Decoding *decoding, const BoundField *bound, Column *out, Error *error) {
    const Field *field = bound->field;
    const BoundField *children = bound->children;
    if (field->type.kind == TYPE_LIST) {
        for (bool goes_on = true; goes_on;)
            if (!(children->children ? read_value(decoding, children, out->children, error)
                                     : read_leaf_items(decoding, children, out->children, error)) ||
                !list_goes_on(decoding, bound, &goes_on, error))
                return false;
        return true;
    }
    bool is_struct = field->type.kind == TYPE_STRUCT;
    for (size_t i = 0; i < (is_struct ? field->child_count : field->type.dimension); i++) {
        size_t child = is_struct ? i : 0;
        if (!read_value(decoding, &children[child], &out->children[child], error))
            return false;
    }
    return true;
}

static bool read_value(Decoding *decoding, const BoundField *bound, Column *out, Error *error) {
    Shape shape = SHAPE_NULL;
    size_t done;
    if (!read_shape(decoding, bound, &shape, error))
        return false;
    if (shape == SHAPE_VALUE && !bound->children)
        return read_leaf(decoding, bound, 1, SIZE_MAX, out, &done, error);
    if (shape == SHAPE_VALUE && !read_content(decoding, bound, out, error))
        return false;
    for (size_t i = 0; shape != SHAPE_VALUE && i < bound->leaf_count; i++) {
        Leaf *leaf = bound->leaves[i];
        if (!leaf_skip(decoding, leaf, leaf->steps.repeats[bound->step], error))
            return false;
    }
    if (shape == SHAPE_NULL)
        return append_nulls(decoding, 1, out, error);
    return decoding_spend(decoding, 1, sizeof(uint64_t), error) && column_close_nested(out, error);
}

// Every leaf is tried, so that the ranges which they lack are all asked for together.
static bool seek_leaves(Decoding *decoding, const BoundField *bound, uint64_t first, size_t count,
                        Error *error) {
    bool deferred = false;
    for (size_t i = 0; i < bound->leaf_count; i++) {
        Leaf *leaf = bound->leaves[i];
        uint64_t repeats = leaf->steps.repeats[0];
        if (leaf_seek(decoding, leaf, first * repeats, count * repeats, error))
            continue;
        if (!decoding->ranges.deferred)
            return false;
        decoding->ranges.deferred = false;
        deferred = true;
    }
    decoding->ranges.deferred = deferred;
    return !deferred;
}

bool assemble_from_levels(Decoding *decoding, const BoundField *bound, uint64_t first, size_t count,
                          size_t room, Column *out, size_t *done, Error *error) {
    size_t spent = decoding->spent;
    if (!seek_leaves(decoding, bound, first, count, error))
        return false;
    *done = 0;
    do {
        size_t step = 1;
        if (bound->children
                ? !read_value(decoding, bound, out, error)
                : !leaf_fill(decoding, bound->leaves[0], error) ||
                      !read_leaf(decoding, bound, count - *done,
                                 decoding_room(decoding, spent, room), out, &step, error))
            return false;
        *done += step;
    } while (*done < count && decoding_room(decoding, spent, room));
    for (size_t i = 0; i < bound->leaf_count; i++)
        leaf_finish(bound->leaves[i], *done * bound->leaves[i]->steps.repeats[0]);
    return true;
}
