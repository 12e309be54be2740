// Widens a row to the schema that its WAL has now.
#include "sqlite/rows/module/added.h"

static bool make_room(LanceTable *table, size_t added, Error *error) {
    size_t width = table->table.columns.field_count + hidden_count(table);
    Value *values = ARENA_ARRAY(&table->table.memory, Value, width + added);
    bool *kept = ARENA_ARRAY(&table->table.memory, bool, width + added);
    if (!values || !kept)
        return fail_no_memory(error);
    table->values = memcpy(values, table->values, width * sizeof *values);
    table->kept = memcpy(kept, table->kept, width * sizeof *kept);
    table->added_room = added;
    return true;
}

bool added_columns_fill(LanceTable *table, Error *error) {
    size_t declared = table->table.columns.field_count, added = added_column_count(&table->table);
    if (added == 0)
        return true;
    if (added > table->added_room && !make_room(table, added, error))
        return false;
    Value *values = table->values + declared;
    memmove(values + added, values, ROW_HIDDEN_COUNT * sizeof *values);
    for (size_t i = 0; i < added; i++) {
        values[i] = (Value){VALUE_NULL};
        table->kept[declared + i] = true;
    }
    return true;
}
