// Matches the members of a packed struct with the schema that the file was written with. They
// share one column in their writer's order, which Lance 15 ignores, and so swaps their values.
#include "format/lance_file/read/fields/member_order.h"

#include "format/lance_file/read/fields/binding.h"
#include "format/lance_file/read/metadata.h"

// Counts `*column` down through the fields that have one, as the file numbers them.
static const Field *field_of_column(const LanceFile *file, const Field *fields, size_t count,
                                    size_t *column) {
    for (size_t i = 0; i < count; i++) {
        const Field *field = &fields[i], *found = NULL;
        bool is_leaf = field_is_one_column(field);
        if ((is_leaf || !file->minor_version) && (*column)-- == 0)
            return field;
        if (!is_leaf)
            found = field_of_column(file, field->children, field->child_count, column);
        if (found)
            return found;
    }
    return NULL;
}

static bool refuse_members(Error *error) {
    return fail_unsupported(error, "the file holds other members of a packed struct than the table "
                                   "has, as after one was dropped or left out of an append");
}

// Ids outlast a renaming. Where the file has another id for the struct, only names can tell.
static bool is_same_member(const Field *field, size_t place, const Field *written, size_t index) {
    const Field *own = &field->children[place], *other = &written->children[index];
    return field->id == written->id ? own->id == other->id : strcmp(own->name, other->name) == 0;
}

// False unless each member of the table is in the file exactly once. Both have equally many.
static bool find_places(const Field *field, const Field *written, size_t *places, bool *taken,
                        bool *moved) {
    size_t count = field->child_count;
    for (size_t i = 0; i < count; i++) {
        size_t tried = 0;
        while (tried < count && !is_same_member(field, (i + tried) % count, written, i))
            tried++;
        places[i] = (i + tried) % count;
        if (tried == count || taken[places[i]])
            return false;
        taken[places[i]] = true;
        *moved |= tried > 0;
    }
    return true;
}

bool member_order_find(LanceFile *file, const Field *field, size_t column, Arena *arena,
                       MemberOrder **order, Error *error) {
    const Schema *schema;
    size_t count = field->child_count;
    *order = NULL;
    if (!lance_file_schema(file, &schema, error))
        return false;
    const Field *written = field_of_column(file, schema->fields, schema->field_count, &column);
    if (!written || written->child_count != count)
        return refuse_members(error);
    size_t *places = ARENA_ARRAY(arena, size_t, count);
    bool *taken = ARENA_ARRAY(arena, bool, count), moved = false;
    if (!places || !taken)
        return fail_no_memory(error);
    if (!find_places(field, written, places, taken, &moved))
        return refuse_members(error);
    if (!moved)
        return true;
    Field *members = ARENA_ARRAY(arena, Field, count);
    Column *columns = ARENA_ARRAY(arena, Column, count);
    *order = ARENA_ARRAY(arena, MemberOrder, 1);
    if (!members || !columns || !*order)
        return fail_no_memory(error);
    for (size_t i = 0; i < count; i++)
        members[i] = field->children[places[i]];
    **order = (MemberOrder){*field, places, {.children = columns}};
    (*order)->stored.children = members;
    return true;
}

// Moves all that a struct's column holds beside its members.
static void move_slots(Column *to, const Column *from) {
    Column moved = *from;
    moved.field = to->field;
    moved.children = to->children;
    *to = moved;
}

Column *member_order_borrow(MemberOrder *order, Column *out) {
    if (!order)
        return out;
    order->column.field = &order->stored;
    move_slots(&order->column, out);
    for (size_t i = 0; i < order->stored.child_count; i++)
        order->column.children[i] = out->children[order->places[i]];
    return &order->column;
}

void member_order_return(const MemberOrder *order, Column *out) {
    if (!order)
        return;
    move_slots(out, &order->column);
    for (size_t i = 0; i < order->stored.child_count; i++)
        out->children[order->places[i]] = order->column.children[i];
}
