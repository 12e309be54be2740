// The proleptic Gregorian calendar in UTC, independent of the host's zone and locale.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    SECONDS_PER_DAY = 86400,
    NANOS_PER_SECOND = 1000000000,
    INSTANT_TEXT_SIZE = 32
};

typedef struct {
    int64_t seconds; // since 1970
    int32_t nanos;
} Instant;

typedef struct {
    int64_t year;
    int month; // from 1
    int day;   // from 1
} Date;

int64_t date_to_days(Date date);
Date date_from_days(int64_t days);

Instant instant_now(void);

// Wide enough for any instant that a file may claim.
static inline __int128 instant_milliseconds(Instant instant) {
    return (__int128)instant.seconds * 1000 + instant.nanos / 1000000;
}

static inline int instant_compare(Instant a, Instant b) {
    return a.seconds != b.seconds ? (a.seconds > b.seconds) - (a.seconds < b.seconds)
                                  : (a.nanos > b.nanos) - (a.nanos < b.nanos);
}

// RFC 3339 with six decimals, so that text order is time order. False outside the years 0 to 9999.
bool instant_format(Instant instant, char text[INSTANT_TEXT_SIZE]);
