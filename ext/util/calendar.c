// Dates as counts of days, and the clock.
#include "util/calendar.h"

#include <string.h>
#include <time.h>

// Years are counted from March, which puts the leap day last; an era is 400 years.
enum {
    DAYS_PER_ERA = 146097,
    DAYS_FROM_MARCH_0_TO_1970 = 719468
};

static int64_t floor_divide(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}

static int64_t days_before_year(int64_t year_of_era) {
    return year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + year_of_era / 400;
}

static int days_before_month(int months_since_march) {
    return (153 * months_since_march + 2) / 5;
}

int64_t date_to_days(Date date) {
    int64_t year = date.year - (date.month <= 2);
    int64_t era = floor_divide(year, 400);
    return era * DAYS_PER_ERA + days_before_year(year - era * 400) +
           days_before_month((date.month + 9) % 12) + date.day - 1 - DAYS_FROM_MARCH_0_TO_1970;
}

Date date_from_days(int64_t days) {
    days += DAYS_FROM_MARCH_0_TO_1970;
    int64_t era = floor_divide(days, DAYS_PER_ERA);
    days -= era * DAYS_PER_ERA;
    int64_t year = days / 365;
    if (days_before_year(year) > days)
        year--;
    int day = (int)(days - days_before_year(year));
    int month = (5 * day + 2) / 153;
    return (Date){era * 400 + year + (month >= 10), (month + 2) % 12 + 1,
                  day - days_before_month(month) + 1};
}

Instant instant_now(void) {
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return (Instant){now.tv_sec, (int32_t)now.tv_nsec};
}

static void put_digits(char *at, int width, int64_t value) {
    for (int i = width - 1; i >= 0; i--, value /= 10)
        at[i] = (char)('0' + value % 10);
}

bool instant_format(Instant instant, char text[INSTANT_TEXT_SIZE]) {
    static const char pattern[] = "0000-00-00T00:00:00.000000Z";
    int64_t days = floor_divide(instant.seconds, SECONDS_PER_DAY);
    Date date = date_from_days(days);
    if (date.year < 0 || date.year > 9999 || instant.nanos < 0 || instant.nanos >= NANOS_PER_SECOND)
        return false;
    int64_t second = instant.seconds - days * SECONDS_PER_DAY;
    memcpy(text, pattern, sizeof pattern);
    put_digits(text, 4, date.year);
    put_digits(text + 5, 2, date.month);
    put_digits(text + 8, 2, date.day);
    put_digits(text + 11, 2, second / 3600);
    put_digits(text + 14, 2, second / 60 % 60);
    put_digits(text + 17, 2, second % 60);
    put_digits(text + 20, 6, instant.nanos / 1000);
    return true;
}
