// Asks the B-trees of the columns with conditions in turn, until one leaves few rows.
#include "memwal/view/base_scan.h"

static bool has_btree(const Pb__IndexSection *section, const Field *field) {
    for (size_t i = 0; i < section->n_indices; i++)
        if (index_is_btree(section->indices[i]) && section->indices[i]->fields[0] == field->id)
            return true;
    return false;
}

static bool ask_btrees(BaseTable *base, const Conditions *conditions, RowRanges *ranges,
                       bool *found, Error *error) {
    for (size_t i = 0; !*found && i < conditions->all.count; i++) {
        const Condition *condition = &conditions->all.items[i];
        const Field *field = &base->snapshot->schema.fields[condition->column];
        const Pb__IndexSection *section;
        if (!condition_is_narrow(condition, field))
            continue;
        if (!manifest_indices(&base->snapshot->manifest, &section, error))
            return false;
        if (!has_btree(section, field))
            continue;
        const ColumnFinder *column = base_table_column_finder(base, condition->column, error);
        if (!column ||
            !key_finder_sift(column->finder, (ColumnConditions){conditions, condition->column},
                             condition->test == TEST_RANK_LIST, ranges, found, error))
            return false;
    }
    return true;
}

bool base_scan_open(BaseTable *base, const Schema *schema, const bool *wanted, ScanRequest request,
                    RowSource **source, Error *error) {
    RowRanges ranges = {0};
    bool found = false;
    bool ok = !request.conditions || request.chosen || request.start ||
              ask_btrees(base, request.conditions, &ranges, &found, error);
    if (found)
        request.chosen = &ranges;
    ok = ok && table_scan_open(&base->snapshot->manifest, schema, wanted, request, source, error);
    VECTOR_FREE(&ranges);
    return ok;
}
