// What a user can do about an error, in SQL. The layers below give only its kind and the facts.
#pragma once

#include "util/error.h"

// Adds to the message. `table` is the name of the virtual table that met the error, or NULL.
void advice_add(Error *error, const char *table);
