#include "store/s3/clock.h"
#include "util/text.h"

#include <time.h>

int64_t s3_milliseconds(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool skip(const char **at, char expected) {
    bool found = **at == expected;
    *at += found;
    return found;
}

static bool take_number(const char **at, int digits, int least, int most, int *value) {
    for (*value = 0; digits > 0; digits--, (*at)++) {
        if (!is_digit(**at))
            return false;
        *value = *value * 10 + (**at - '0');
    }
    return *value >= least && *value <= most;
}

static bool take_offset(const char *at, int *minutes) {
    int sign = skip(&at, '-') ? -1 : skip(&at, '+'), hours = 0;
    *minutes = 0;
    if (sign == 0) {
        skip(&at, 'Z');
        return !*at;
    }
    if (!take_number(&at, 2, 0, 23, &hours))
        return false;
    skip(&at, ':');
    if (!take_number(&at, 2, 0, 59, minutes))
        return false;
    *minutes = sign * (hours * 60 + *minutes);
    return !*at;
}

bool s3_parse_time(const char *text, Instant *instant) {
    int year, month, day, hour, minute, second, offset, nanos = 0;
    if (!(take_number(&text, 4, 0, 9999, &year) && skip(&text, '-') &&
          take_number(&text, 2, 1, 12, &month) && skip(&text, '-') &&
          take_number(&text, 2, 1, 31, &day) && (skip(&text, 'T') || skip(&text, ' ')) &&
          take_number(&text, 2, 0, 23, &hour) && skip(&text, ':') &&
          take_number(&text, 2, 0, 59, &minute) && skip(&text, ':') &&
          take_number(&text, 2, 0, 60, &second)))
        return false;
    if (skip(&text, '.'))
        for (int worth = NANOS_PER_SECOND / 10; is_digit(*text); text++, worth /= 10)
            nanos += worth * (*text - '0');
    if (!take_offset(text, &offset))
        return false;
    int in_day = (hour * 60 + minute - offset) * 60 + second;
    *instant = (Instant){date_to_days((Date){year, month, day}) * SECONDS_PER_DAY + in_day, nanos};
    return true;
}
