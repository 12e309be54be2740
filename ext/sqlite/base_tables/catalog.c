#include "sqlite/catalog.h"

const ScanTable *const base_tables[] = {NULL};
