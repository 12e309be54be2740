// What the steps of a verification share. A step fails only for an error that ends the query. What
// it finds wrong with the table, it reports.
#pragma once

#include "doctor/problem.h"
#include "memwal/view/base_table.h"
#include "table/bases.h"

#include <inttypes.h>

typedef struct {
    Store *store;
    bool shows_values; // a message may hold a key, or the name of a blob
    BaseTable base;
    Bases bases;
    Findings findings; // of the current step
} VerifyContext;

MUST_USE bool verify_report(Error *error, VerifyContext *context, Code code, const char *path,
                            const char *format, ...) PRINTF_LIKE(5);
// Reports the failure in `error`, unless it ends the query. What this library cannot decode, or
// would not within its limits, is no damage, and gets the code not_verified.
MUST_USE bool verify_report_error(VerifyContext *context, Code code, const char *path,
                                  Error *error);
