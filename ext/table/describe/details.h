// What the transaction of a version did, as a JSON object. docs/reference.md lists its members.
#pragma once

#include "table/manifest.h"
#include "util/json_writer.h"

// Writes nothing if the transaction is gone. Without `with_user_text` it leaves out a predicate and
// the commit's properties, which may hold the values of rows.
MUST_USE bool transaction_details(Manifest *manifest, bool with_user_text, JsonWriter *json,
                                  Error *error);
