#include "sqlite/catalog.h"

const ScanTable *const doctor_tables[] = {NULL};
