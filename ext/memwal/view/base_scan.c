// Asks the B-trees of the columns with conditions in turn, until one leaves few rows.
#include "memwal/view/base_scan.h"

static bool ask_btrees(BaseTable *base, const Conditions *conditions, RowRanges *ranges,
                       bool *found, Error *error) {
    for (size_t i = 0; !*found && i < conditions->all.count; i++) {
        const Condition *condition = &conditions->all.items[i];
        const Field *field = &base->snapshot->schema.fields[condition->column];
        if (!condition_is_narrow(condition, field) || !base_table_has_btree(base, field->id))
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
    base->sifted.scans += found;
    for (size_t i = 0; found && i < ranges.count; i++)
        base->sifted.whole_fragments += ranges.items[i].count == WHOLE_FRAGMENT;
    ok = ok && table_scan_open(&base->snapshot->manifest, schema, wanted, request, source, error);
    VECTOR_FREE(&ranges);
    return ok;
}
