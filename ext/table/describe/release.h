// The release of Lance that a manifest names as its writer.
#pragma once

#include "table.pb-c.h"

#include <stdbool.h>

typedef struct {
    unsigned long major, minor, patch;
} LanceRelease;

// False for another library, and where there is no writer or no number. What is missing is 0.
bool lance_release_of(const Pb__WriterVersion *writer, LanceRelease *release);
