// The members of a packed struct have no columns, and so no ids in a manifest. They lie in the
// order in which their writer had them, which an append may have changed.
#pragma once

#include "columnar/column.h"
#include "format/lance_file/read/file.h"

typedef struct {
    Field stored;   // the struct, with its members in the file's order
    size_t *places; // of each of those among the table's members
    Column column;  // of `stored`, while it has borrowed a column's content
} MemberOrder;

// For a struct that is one column of the file. `*order` is NULL where the file's order is the
// table's. Fails if they have different members.
MUST_USE bool member_order_find(LanceFile *file, const Field *field, size_t column, Arena *arena,
                                MemberOrder **order, Error *error);

// The column to decode into in place of `out`, which is unusable until the matching return.
Column *member_order_borrow(MemberOrder *order, Column *out);
void member_order_return(const MemberOrder *order, Column *out);
