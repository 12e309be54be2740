#pragma once

#include "sqlite/scan/scan.h"

extern const ScanTable files_table;
extern const ScanTable check_table;
extern const ScanTable garbage_table;
