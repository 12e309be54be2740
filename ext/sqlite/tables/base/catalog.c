// The list of the tables over a base table's metadata, and the help.
#include "sqlite/tables/base/common.h"

const ScanTable *const base_tables[] = {
    &lance_feature_flags, &lance_versions,  &lance_tags,    &lance_branches,
    &lance_schema,        &lance_fragments, &lance_indexes, &lance_config,
    &lance_tables,        &lance_help,      NULL,
};
