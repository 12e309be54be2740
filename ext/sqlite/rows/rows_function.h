// lance_rows(uri, at): each row of a table as a JSON object. Its context is the Registry.
#pragma once

#include "sqlite/scan/scan.h"

extern const ScanTable lance_rows;
