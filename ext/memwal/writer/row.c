// Puts the values of a row into columns, and refuses those that the table cannot hold.
#include "memwal/writer/row.h"

// An old Lance could set a key on a nullable column, and no Lance can flush a NULL there.
static bool takes_null(const Schema *table, size_t index) {
    return table->fields[index].nullable && !schema_is_key_column(table, index);
}

static bool refuse_null(const Schema *table, size_t index, Error *error) {
    return fail_as(error, ERROR_NULL_REFUSED, "%s", table->fields[index].name);
}

static bool is_stored(const Row *row, const Schema *table, size_t index) {
    return !row->is_tombstone || schema_is_key_column(table, index);
}

bool row_check_nulls(const Row *row, const Schema *table, Error *error) {
    for (size_t i = 0; i < table->field_count; i++) {
        bool is_null = row_keeps(row, i)
                           ? column_is_null(&row->kept.batch->columns[i], row->kept.row)
                           : row->values[i].kind == VALUE_NULL;
        if (is_null && !takes_null(table, i) && is_stored(row, table, i))
            return refuse_null(table, i, error);
    }
    return true;
}

bool row_convert(const Value *value, const Schema *table, size_t index, Column *column,
                 Error *error) {
    bool nullable = takes_null(table, index);
    if (value->kind == VALUE_NULL && !nullable)
        return refuse_null(table, index, error);
    if (value_append(column, value, nullable, error))
        return true;
    if (error->kind == ERROR_FAILED)
        error->kind = ERROR_MISFIT;
    return false;
}

bool row_append_value(const Row *row, const Schema *table, size_t index, Column *column,
                      Error *error) {
    if (!is_stored(row, table, index))
        return column_append_nulls(column, 1, error);
    if (row_keeps(row, index))
        return column_append_range(column, &row->kept.batch->columns[index], row->kept.row, 1,
                                   error);
    return row_convert(&row->values[index], table, index, column, error);
}
