#pragma once

#include "util/calendar.h"

// Never goes back. For deadlines.
int64_t s3_milliseconds(void);

// YYYY-MM-DDTHH:MM:SS with an optional fraction, then Z, an offset or nothing.
bool s3_parse_time(const char *text, Instant *instant);
