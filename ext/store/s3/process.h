// The program that a profile names to print its credentials.
#pragma once

#include "util/buffer.h"
#include "util/interrupt.h"

// Errors show neither the command nor its output: both may hold secrets.
MUST_USE bool credential_process_run(const char *command, Interrupt interrupt, Buffer *output,
                                     Error *error);
