// The functions that commit to a base table.
#pragma once

#include "sqlite/functions/maintenance.h"

extern const Maintenance lance_create, lance_enable_mem_wal, lance_compact;
