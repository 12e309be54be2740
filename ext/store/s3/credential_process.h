// The program that a profile names to print its credentials.
#pragma once

#include "store/s3/settings.h"
#include "util/buffer.h"
#include "util/interrupt.h"
#include "util/limits.h"

// Errors show neither the command nor its output: both may hold secrets.
MUST_USE bool credential_process_run(const char *command, Interrupt interrupt, Buffer *output,
                                     Error *error);

// `expires` is in seconds since 1970, and INT64_MAX for credentials that last.
MUST_USE bool credential_process_parse(Bytes output, Credentials *credentials, int64_t *expires,
                                       Arena *arena, Error *error);

// Appends what the output may depend on: the command and the AWS_ variables.
void credential_process_identity(const char *command, Buffer *identity);
