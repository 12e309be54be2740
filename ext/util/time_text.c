// Parses dates and times in the forms of ISO 8601 and RFC 3339.
#include "util/time_text.h"

#include "util/text.h"

enum {
    NANO_DIGITS = 9,
    MOST_YEAR_DIGITS = 12, // enough for any count of seconds
    MOST_HOUR_DIGITS = 12, // and for any count that a time column can hold
    LEAP_SECOND = 60
};

typedef struct {
    const uint8_t *at, *end;
} Reader;

static bool take(Reader *reader, char character) {
    if (reader->at == reader->end || *reader->at != (uint8_t)character)
        return false;
    reader->at++;
    return true;
}

static bool at_digit(const Reader *reader) {
    return reader->at < reader->end && is_digit(*reader->at);
}

static bool take_number(Reader *reader, int fewest, int most, int64_t *number) {
    int count = 0;
    for (*number = 0; count < most && at_digit(reader); count++)
        *number = *number * 10 + (*reader->at++ - '0');
    return count >= fewest;
}

// The year comes first and has four digits, so no order of day and month is guessed.
static bool take_year(Reader *reader, int64_t *year) {
    bool negative = take(reader, '-'), expanded = negative || take(reader, '+');
    bool found = take_number(reader, 4, expanded ? MOST_YEAR_DIGITS : 4, year);
    *year = negative ? -*year : *year;
    return found;
}

static bool take_date(Reader *reader, Moment *moment) {
    int64_t year, month, day;
    if (!take_year(reader, &year))
        return false;
    bool slash = take(reader, '/');
    if (!(slash || take(reader, '-')) || !take_number(reader, 1, 2, &month) ||
        !take(reader, slash ? '/' : '-') || !take_number(reader, 1, 2, &day))
        return false;
    moment->date = (Date){year, (int)month, (int)day};
    return true;
}

static bool take_fraction(Reader *reader, Moment *moment) {
    const uint8_t *start = reader->at;
    if (!take_number(reader, 1, NANO_DIGITS, &moment->nanos))
        return false;
    for (ptrdiff_t digits = reader->at - start; digits < NANO_DIGITS; digits++)
        moment->nanos *= 10;
    while (at_digit(reader))
        moment->finer_than_nanos |= *reader->at++ != '0';
    return true;
}

static bool take_clock(Reader *reader, Moment *moment) {
    if (!take_number(reader, 1, 2, &moment->hour) || !take(reader, ':') ||
        !take_number(reader, 2, 2, &moment->minute))
        return false;
    if (!take(reader, ':'))
        return true;
    if (!take_number(reader, 2, 2, &moment->second))
        return false;
    return !(take(reader, '.') || take(reader, ',')) || take_fraction(reader, moment);
}

static bool take_offset(Reader *reader, Moment *moment) {
    moment->has_offset = true;
    take(reader, ' ');
    Bytes rest = {reader->at, (size_t)(reader->end - reader->at)};
    if (text_is_word(rest, "z") || text_is_word(rest, "utc") || text_is_word(rest, "gmt")) {
        reader->at = reader->end;
        return true;
    }
    bool west = take(reader, '-');
    int64_t hours, minutes = 0;
    if (!(west || take(reader, '+')) || !take_number(reader, 2, 2, &hours))
        return false;
    if ((take(reader, ':') || at_digit(reader)) && !take_number(reader, 2, 2, &minutes))
        return false;
    moment->offset = (hours * 60 + minutes) * (west ? -60 : 60);
    return hours < 24 && minutes < 60;
}

static bool take_timestamp(Reader *reader, Moment *moment) {
    if (!take_date(reader, moment))
        return false;
    if (reader->at == reader->end)
        return true;
    if (!(take(reader, 'T') || take(reader, ' ') || take(reader, 't')) ||
        !take_clock(reader, moment))
        return false;
    return reader->at == reader->end || take_offset(reader, moment);
}

static bool take_whole(Bytes text, bool (*take_form)(Reader *, Moment *), Moment *moment) {
    *moment = (Moment){.date = {1970, 1, 1}};
    if (text.size == 0)
        return false;
    Reader reader = {text.data, text.data + text.size};
    return take_form(&reader, moment) && reader.at == reader.end;
}

bool moment_parse(Bytes text, Moment *moment) {
    return take_whole(text, take_timestamp, moment);
}

bool moment_parse_clock(Bytes text, Moment *moment) {
    return take_whole(text, take_clock, moment);
}

// Takes one of the separators, if it is there, and then a number of one or two digits.
static bool take_part(Reader *reader, const char *separators, int64_t *number) {
    while (*separators && !take(reader, *separators))
        separators++;
    return *separators && at_digit(reader) && take_number(reader, 1, 2, number);
}

static void take_rest_of_clock(Reader *reader, Moment *moment) {
    if (take_part(reader, ":", &moment->minute) && take_part(reader, ":", &moment->second) &&
        (take(reader, '.') || take(reader, ',')))
        take_fraction(reader, moment);
}

size_t moment_parse_start(Bytes text, Moment *moment) {
    *moment = (Moment){0};
    if (text.size == 0)
        return 0;
    Reader reader = {text.data, text.data + text.size};
    int64_t year, month = 1, day = 1;
    if (!take_year(&reader, &year))
        return 0;
    if (take_part(&reader, "-/", &month) && take_part(&reader, "-/", &day) &&
        take_part(&reader, "T t", &moment->hour)) {
        take_rest_of_clock(&reader, moment);
        Reader past = reader;
        Moment zoned = *moment;
        if (take_offset(&past, &zoned)) {
            reader = past;
            *moment = zoned;
        }
    }
    moment->date = (Date){year, (int)month, (int)day};
    return (size_t)(reader.at - text.data);
}

size_t moment_parse_clock_start(Bytes text, Moment *moment) {
    *moment = (Moment){0};
    if (text.size == 0)
        return 0;
    Reader reader = {text.data, text.data + text.size};
    if (take_number(&reader, 1, MOST_HOUR_DIGITS, &moment->hour))
        take_rest_of_clock(&reader, moment);
    return (size_t)(reader.at - text.data);
}

static bool date_exists(Date date) {
    static const int month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (date.month < 1 || date.month > 12)
        return false;
    bool leap = date.year % 4 == 0 && (date.year % 100 != 0 || date.year % 400 == 0);
    return date.day >= 1 && date.day <= month_days[date.month - 1] + (leap && date.month == 2);
}

const char *moment_flaw(const Moment *moment) {
    if (!date_exists(moment->date))
        return "there is no such date";
    if (moment->hour > 23 || moment->minute > 59 || moment->second > 59)
        return "there is no such time of day";
    return NULL;
}

bool instant_parse(const char *text, Instant *instant) {
    Moment moment;
    if (!text || !moment_parse(bytes_of_text(text), &moment))
        return false;
    // RFC 3339 allows a leap second, which counts as the second after it.
    bool leap = moment.second == LEAP_SECOND;
    moment.second -= leap;
    if (moment_flaw(&moment) || moment.date.year < 0 || moment.date.year > 9999)
        return false;
    *instant = (Instant){date_to_days(moment.date) * SECONDS_PER_DAY +
                             moment_second_of_day(&moment) + leap - moment.offset,
                         (int32_t)moment.nanos};
    return true;
}

bool age_parse(const char *text, uint64_t *seconds) {
    static const char units[] = "smhdw";
    static const uint64_t worth[] = {1, 60, 3600, SECONDS_PER_DAY, (uint64_t)7 * SECONDS_PER_DAY};
    size_t length = strlen(text);
    const char *unit = length ? strchr(units, text[length - 1]) : NULL;
    return unit && text_to_u64((Bytes){(const uint8_t *)text, length - 1}, seconds) &&
           checked_multiply(*seconds, worth[unit - units], seconds) && *seconds <= INT64_MAX;
}
