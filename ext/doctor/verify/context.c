// Records the findings of a verification.
#include "doctor/verify/context.h"

#include <stdarg.h>
#include <stdio.h>

bool verify_report(Error *error, VerifyContext *context, Code code, const char *path,
                   const char *format, ...) {
    char message[2 * sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return findings_add_certain(&context->findings, (Finding){code, path}, message, error);
}

bool verify_report_error(VerifyContext *context, Code code, const char *path, Error *error) {
    bool is_beyond_us = error->kind == ERROR_OVER_LIMIT || error->kind == ERROR_UNSUPPORTED;
    return !error_ends_query(error) &&
           verify_report(error, context, is_beyond_us ? CODE_NOT_VERIFIED : code, path, "%s",
                         error->message);
}
