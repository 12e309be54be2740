// Hands a value of a row to SQLite.
#pragma once

#include "columnar/value/value.h"
#include "sqlite/api.h"

void result_value(sqlite3_context *context, const Value *value);
void result_text(sqlite3_context *context, Bytes text);
