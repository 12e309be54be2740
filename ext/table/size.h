// The space that a version of a table takes.
#pragma once

#include "table/fragments.h"

// Of its data, overlay and index files, as lancedb counts. Where the manifest records no size,
// storage is asked. It is unknown if such a file is gone or out of reach.
MUST_USE bool version_bytes(Manifest *manifest, Count *bytes, Error *error);
