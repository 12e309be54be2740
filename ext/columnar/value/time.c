// Dates, times and timestamps as ISO 8601 text.
#include "columnar/value/parts.h"
#include "util/calendar.h"
#include "util/text.h"

enum {
    MILLIS_PER_DAY = SECONDS_PER_DAY * 1000,
    NANO_DIGITS = 9,
    MOST_YEAR_DIGITS = 12 // enough for any count of seconds
};

static const int64_t per_second[] = {1, 1000, 1000000, NANOS_PER_SECOND};

typedef struct {
    const uint8_t *at, *end;
} Reader;

// What a text says, before it is checked.
typedef struct {
    int64_t year, month, day;
    int64_t hour, minute, second, nanos;
    bool finer_than_nanos;
    bool has_offset;
    int64_t offset; // seconds east of UTC
} Moment;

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
static bool take_date(Reader *reader, Moment *moment) {
    bool negative = take(reader, '-'), expanded = negative || take(reader, '+');
    if (!take_number(reader, 4, expanded ? MOST_YEAR_DIGITS : 4, &moment->year))
        return false;
    if (negative)
        moment->year = -moment->year;
    bool slash = take(reader, '/');
    return (slash || take(reader, '-')) && take_number(reader, 1, 2, &moment->month) &&
           take(reader, slash ? '/' : '-') && take_number(reader, 1, 2, &moment->day);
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
    if (is_word(rest, "z") || is_word(rest, "utc") || is_word(rest, "gmt")) {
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

static bool refuse_spelling(const Type *type, Bytes text, Error *error) {
    const char *form = "YYYY-MM-DD HH:MM:SS, with an optional fraction and offset";
    if (type->kind != TYPE_TIMESTAMP)
        form = type->kind == TYPE_DATE ? "YYYY-MM-DD" : "HH:MM:SS, with an optional fraction";
    Numeral numeral;
    return fail(error, "expected %s%s", form,
                numeral_parse(text, &numeral) ? "; give a count of the type's unit as an INTEGER"
                                              : "");
}

static bool exists(const Moment *moment) {
    static const int64_t month_days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    if (moment->month < 1 || moment->month > 12)
        return false;
    bool leap = moment->year % 4 == 0 && (moment->year % 100 != 0 || moment->year % 400 == 0);
    return moment->day >= 1 &&
           moment->day <= month_days[moment->month - 1] + (leap && moment->month == 2);
}

static bool is_utc(const char *zone) {
    static const char *const names[] = {"utc", "etc/utc", "z", "+00:00", "gmt", "etc/gmt"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_word(bytes_of_text(zone), names[i]))
            return true;
    return false;
}

static bool count_units(const Type *type, const Moment *moment, __int128 *count, Error *error) {
    int64_t days = date_to_days((Date){moment->year, (int)moment->month, (int)moment->day});
    int64_t seconds = (moment->hour * 60 + moment->minute) * 60 + moment->second;
    if (type->kind == TYPE_DATE) {
        *count = (__int128)days * (type->width == sizeof(int32_t) ? 1 : MILLIS_PER_DAY);
        return !(seconds || moment->nanos || moment->finer_than_nanos || moment->offset) ||
               fail(error, "a date has no time of day and no offset");
    }
    int64_t nanos_per_unit = NANOS_PER_SECOND / per_second[type->unit];
    if (moment->finer_than_nanos || moment->nanos % nanos_per_unit)
        return fail(error, "its fraction of a second is finer than the type's unit");
    // Such a text could be SQLite's UTC as well as the zone's own time.
    if (type->zone && !moment->has_offset && !is_utc(type->zone))
        return fail(error, "the type's zone is not UTC, so a time needs Z or an offset");
    *count =
        ((__int128)days * SECONDS_PER_DAY + seconds - moment->offset) * per_second[type->unit] +
        moment->nanos / nanos_per_unit;
    return true;
}

bool time_parse(const Type *type, Bytes text, int64_t *count, Error *error) {
    if (text.size == 0)
        return refuse_spelling(type, text, error);
    Reader reader = {text.data, text.data + text.size};
    Moment moment = {.year = 1970, .month = 1, .day = 1};
    if (!(type->kind == TYPE_TIME ? take_clock : take_timestamp)(&reader, &moment) ||
        reader.at != reader.end)
        return refuse_spelling(type, text, error);
    if (!exists(&moment))
        return fail(error, "there is no such date");
    if (moment.hour > 23 || moment.minute > 59 || moment.second > 59)
        return fail(error, "there is no such time of day");
    __int128 units;
    if (!count_units(type, &moment, &units, error))
        return false;
    int64_t most = type->width == sizeof(int32_t) ? INT32_MAX : INT64_MAX;
    if (units > most || units < -most - 1)
        return fail(error, "outside the range of the type");
    *count = (int64_t)units;
    return true;
}

const char *time_flaw(const Type *type, int64_t count) {
    if (type->kind == TYPE_TIME && (count < 0 || count >= SECONDS_PER_DAY * per_second[type->unit]))
        return "outside the 24 hours of a day";
    if (type->kind == TYPE_DATE && type->width == sizeof(int64_t) && count % MILLIS_PER_DAY)
        return "not the milliseconds of a whole number of days";
    return NULL;
}

// Divides towards minus infinity, and returns the remainder.
static int64_t split_off(int64_t *count, int64_t divisor) {
    int64_t rest = *count % divisor;
    *count = *count / divisor - (rest < 0);
    return rest < 0 ? rest + divisor : rest;
}

static void put_number(Buffer *out, const char *before, int64_t number, size_t fewest_digits) {
    char room[NUMBER_TEXT_SIZE];
    Bytes digits = format_signed(number, room);
    buffer_append_text(out, before);
    for (size_t i = digits.size; i < fewest_digits; i++)
        buffer_append_u8(out, '0');
    buffer_append(out, digits.data, digits.size);
}

static void put_date(Buffer *out, int64_t days) {
    Date date = date_from_days(days);
    if (date.year < 0)
        put_number(out, "-", -date.year, 4);
    else
        put_number(out, date.year > 9999 ? "+" : "", date.year, 4);
    put_number(out, "-", date.month, 2);
    put_number(out, "-", date.day, 2);
}

void time_format(const Type *type, int64_t count, Buffer *out) {
    if (type->kind == TYPE_DATE) {
        put_date(out, type->width == sizeof(int32_t) ? count : count / MILLIS_PER_DAY);
        return;
    }
    int64_t fraction = split_off(&count, per_second[type->unit]);
    int64_t second = split_off(&count, SECONDS_PER_DAY);
    if (type->kind == TYPE_TIMESTAMP)
        put_date(out, count);
    put_number(out, type->kind == TYPE_TIMESTAMP ? "T" : "", second / 3600, 2);
    put_number(out, ":", second / 60 % 60, 2);
    put_number(out, ":", second % 60, 2);
    // Always every digit of the unit, so that text order is time order.
    if (type->unit != UNIT_SECOND)
        put_number(out, ".", fraction, (size_t)type->unit * 3);
    if (type->zone)
        buffer_append_u8(out, 'Z');
}
