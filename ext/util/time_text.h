// The one parser of dates and times: for column values, tags, listings and arguments.
#pragma once

#include "util/bytes.h"
#include "util/calendar.h"
#include "util/error.h"

// A date, with an optional time of day, fraction and offset. Without an offset it is UTC. False for
// NULL, for another spelling, for a date or time that does not exist, and outside the years 0 to
// 9999. Digits past the nanosecond are dropped.
MUST_USE bool instant_parse(const char *text, Instant *instant);

// A whole number and a unit, such as 0s, 90m, 12h, 7d or 2w.
MUST_USE bool age_parse(const char *text, uint64_t *seconds);

// What a text says, before it is checked.
typedef struct {
    Date date;
    int64_t hour, minute, second, nanos;
    bool finer_than_nanos;
    bool has_offset;
    int64_t offset; // seconds east of UTC
} Moment;

// The spellings of instant_parse, with any year.
MUST_USE bool moment_parse(Bytes text, Moment *moment);
// A time of day alone. The date is the first of January 1970.
MUST_USE bool moment_parse_clock(Bytes text, Moment *moment);
// Each takes the longest start of the text that begins a spelling, such as 2026-03, and returns its
// length, or 0. What the text leaves out is the earliest that it can be, and nothing is checked.
size_t moment_parse_start(Bytes text, Moment *moment);
// The hours of this one may pass a day, and it has no sign.
size_t moment_parse_clock_start(Bytes text, Moment *moment);
// Why there is no such moment, or NULL.
const char *moment_flaw(const Moment *moment);

static inline int64_t moment_second_of_day(const Moment *moment) {
    return (moment->hour * 60 + moment->minute) * 60 + moment->second;
}
