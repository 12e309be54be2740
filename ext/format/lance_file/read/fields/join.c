// Joins the values of one field from several files, slot by slot.
#include "format/lance_file/read/fields/binding.h"

// A slot of one part.
typedef struct {
    const BoundField *bound;
    const Column *column;
    size_t slot;
} PartSlot;

// Each step down takes another `count` places of `scratch`.
static PartSlot *new_scratch(const FieldPart *parts, size_t count) {
    PartSlot *scratch = calloc((MOST_STEPS + 1) * count, sizeof *scratch);
    for (size_t i = 0; scratch && i < count; i++)
        scratch[i] = (PartSlot){&parts[i].bound, &parts[i].rows};
    return scratch;
}

static bool shares_leaf(PartSlot *slots, size_t count) {
    for (size_t i = 0; count > 1 && i < count; i++)
        if (!slots[i].bound->children)
            return true;
    for (size_t child = 0; count > 1 && child < slots->bound->field->child_count; child++) {
        size_t inner = 0;
        for (size_t i = 0; i < count; i++)
            if (slots[i].bound->children[child].stored)
                slots[count + inner++].bound = &slots[i].bound->children[child];
        if (shares_leaf(slots + count, inner))
            return true;
    }
    return false;
}

bool parts_check(const FieldPart *parts, size_t count, Error *error) {
    PartSlot *scratch = new_scratch(parts, count);
    if (!scratch)
        return fail_no_memory(error);
    bool shared = shares_leaf(scratch, count);
    free(scratch);
    return !shared || fail_damaged(error, "another data file of the fragment holds it too");
}

static size_t first_item(const PartSlot *at) {
    const Type *type = &at->column->field->type;
    return type->kind == TYPE_LIST         ? column_offset(at->column, at->slot)
           : type->kind == TYPE_FIXED_LIST ? at->slot * type->dimension
                                           : at->slot;
}

static size_t item_count(const PartSlot *at) {
    return first_item(&(PartSlot){at->bound, at->column, at->slot + 1}) - first_item(at);
}

static bool join_slot(PartSlot *slots, size_t count, Column *out, Error *error) {
    size_t valid = 0;
    for (size_t i = 0; i < count; i++)
        if (slots[i].bound->stored && !column_is_null(slots[i].column, slots[i].slot))
            slots[valid++] = slots[i];
    if (valid <= 1)
        return valid ? column_append_range(out, slots->column, slots->slot, 1, error)
                     : column_append_nulls(out, 1, error);
    size_t items = item_count(slots);
    for (size_t i = 1; i < valid; i++)
        if (item_count(&slots[i]) != items)
            return fail_damaged(error, "its data files disagree on the length of a list");
    for (size_t item = 0; item < items; item++) {
        for (size_t child = 0; child < out->field->child_count; child++) {
            for (size_t i = 0; i < valid; i++)
                slots[valid + i] =
                    (PartSlot){&slots[i].bound->children[child], &slots[i].column->children[child],
                               first_item(&slots[i]) + item};
            if (!join_slot(slots + valid, valid, &out->children[child], error))
                return false;
        }
    }
    return column_close_nested(out, error);
}

bool parts_join(const FieldPart *parts, size_t count, size_t rows, Column *out, Error *error) {
    PartSlot *scratch = new_scratch(parts, count);
    bool ok = scratch || fail_no_memory(error);
    for (size_t row = 0; ok && row < rows; row++) {
        for (size_t i = 0; i < count; i++)
            scratch[i] = (PartSlot){&parts[i].bound, &parts[i].rows, row};
        ok = join_slot(scratch, count, out, error);
    }
    free(scratch);
    return ok;
}
