// The tables that examine a whole Lance table.
#pragma once

#include "sqlite/scan/scan.h"

extern const ScanTable files_table;
extern const ScanTable check_table;
extern const ScanTable garbage_table;
extern const ScanTable verify_table;
extern const ScanTable advice_table;
