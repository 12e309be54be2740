// What the tables over one manifest share.
#pragma once

#include "columnar/schema.h"
#include "sqlite/scan/scan.h"
#include "table/fragments.h"
#include "table/table.h"

#define AT_ARGUMENT .argument = "at", .check_argument = table_check_at

extern const ScanTable lance_feature_flags, lance_versions, lance_tags, lance_branches,
    lance_schema, lance_fragments, lance_indexes, lance_config, lance_tables, lance_help;

static inline bool cell_count(Cell *cell, Count count) {
    return cell_optional(cell, !count.unknown, count.value);
}

// The dotted path by which Lance names a field.
void append_field_path(const Schema *schema, const Pb__Field *field, Buffer *out);

void put_field_ids(JsonWriter *json, const char *name, const int32_t *ids, size_t count);
void put_entries(JsonWriter *json, const char *name, Pb__Entry *const *entries, size_t count);
