// lance_vacuum(uri, ...): deletes what lance_garbage calls collectable.
#pragma once

#include "sqlite/functions/maintenance.h"

extern const Maintenance lance_vacuum;
