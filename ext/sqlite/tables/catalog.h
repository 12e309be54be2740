// The read-only tables, in three groups. Each list ends with NULL.
#pragma once

#include <stddef.h>

typedef struct ScanTable ScanTable;

extern const ScanTable *const base_tables[];
extern const ScanTable *const shard_tables[];
extern const ScanTable *const doctor_tables[];
