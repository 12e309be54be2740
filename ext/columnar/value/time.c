// Dates, times and timestamps as ISO 8601 text.
#include "columnar/value/parts.h"
#include "util/text.h"
#include "util/time_text.h"

#include <inttypes.h>

enum {
    MILLIS_PER_DAY = SECONDS_PER_DAY * 1000
};

static const int64_t per_second[] = {1, 1000, 1000000, NANOS_PER_SECOND};

static bool refuse_spelling(const Type *type, Bytes text, Error *error) {
    const char *form = "YYYY-MM-DD HH:MM:SS, with an optional fraction and offset";
    if (type->kind != TYPE_TIMESTAMP)
        form = type->kind == TYPE_DATE ? "YYYY-MM-DD" : "HH:MM:SS, with an optional fraction";
    Numeral numeral;
    return fail(error, "expected %s%s", form,
                numeral_parse(text, &numeral) ? "; give a count of the type's unit as an INTEGER"
                                              : "");
}

static bool is_utc(const char *zone) {
    static const char *const names[] = {"utc", "etc/utc", "z", "+00:00", "gmt", "etc/gmt"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_is_word(bytes_of_text(zone), names[i]))
            return true;
    return false;
}

static bool count_units(const Type *type, const Moment *moment, __int128 *count, Error *error) {
    int64_t days = date_to_days(moment->date);
    int64_t seconds = moment_second_of_day(moment);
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
    Moment moment;
    if (!(type->kind == TYPE_TIME ? moment_parse_clock : moment_parse)(text, &moment))
        return refuse_spelling(type, text, error);
    const char *flaw = moment_flaw(&moment);
    if (flaw)
        return fail(error, "%s", flaw);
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

enum {
    LONGEST_TIME_TEXT = 48 // a signed year of 12 digits, nanoseconds and a Z take 39
};

// Divides towards minus infinity, and returns the remainder.
static inline uint32_t split_off(int64_t *count, int64_t divisor) {
    int64_t rest = *count % divisor;
    *count = *count / divisor - (rest < 0);
    return (uint32_t)(rest < 0 ? rest + divisor : rest);
}

// A scan formats millions of these, so every divisor and width is a constant where it is used.
static inline uint8_t *put_digits(uint8_t *at, uint32_t number, size_t digits) {
    for (size_t i = digits; i--; number /= 10)
        at[i] = (uint8_t)('0' + number % 10);
    return at + digits;
}

static inline uint8_t *put_pair(uint8_t *at, uint8_t before, uint32_t number) {
    at[0] = before;
    return put_digits(at + 1, number, 2);
}

static uint8_t *put_date(uint8_t *at, int64_t days) {
    Date date = date_from_days(days);
    uint64_t year = (uint64_t)(date.year < 0 ? -date.year : date.year);
    if (date.year < 0 || year > 9999)
        *at++ = date.year < 0 ? '-' : '+';
    if (year > 9999) {
        char room[NUMBER_TEXT_SIZE];
        Bytes upper = format_unsigned(year / 10000, room);
        at = (uint8_t *)memcpy(at, upper.data, upper.size) + upper.size;
    }
    at = put_digits(put_digits(at, (uint32_t)(year / 100 % 100), 2), (uint32_t)(year % 100), 2);
    return put_pair(put_pair(at, '-', (uint32_t)date.month), '-', (uint32_t)date.day);
}

static uint8_t *put_time(uint8_t *at, const Type *type, int64_t count) {
    uint32_t thousandths[UNIT_NANOSECOND]; // the finest first
    for (size_t i = 0; i < type->unit; i++)
        thousandths[i] = split_off(&count, 1000);
    uint32_t second = split_off(&count, SECONDS_PER_DAY);
    if (type->kind == TYPE_TIMESTAMP) {
        at = put_date(at, count);
        *at++ = 'T';
    }
    at = put_pair(put_pair(put_digits(at, second / 3600, 2), ':', second / 60 % 60), ':',
                  second % 60);
    // Always every digit of the unit, so that values of a column have one length.
    if (type->unit != UNIT_SECOND)
        *at++ = '.';
    for (size_t i = type->unit; i--;)
        at = put_digits(put_digits(at, thousandths[i] / 10, 2), thousandths[i] % 10, 1);
    if (type->zone)
        *at++ = 'Z';
    return at;
}

// Another writer may store what Arrow forbids. It too is text, so that it sorts among the rest.
static void format_flawed(const Type *type, int64_t count, Buffer *out) {
    if (type->kind == TYPE_DATE) {
        time_format(&(Type){TYPE_TIMESTAMP, .unit = UNIT_MILLISECOND}, count, out);
        return;
    }
    uint64_t size = count < 0 ? -(uint64_t)count : (uint64_t)count;
    uint64_t per_hour = (uint64_t)per_second[type->unit] * 3600;
    uint8_t clock[LONGEST_TIME_TEXT];
    const uint8_t *end = put_time(clock, type, (int64_t)(size % per_hour)), *minutes = clock + 2;
    buffer_printf(out, "%s%02" PRIu64, count < 0 ? "-" : "", size / per_hour);
    buffer_append(out, minutes, (size_t)(end - minutes));
}

void time_format(const Type *type, int64_t count, Buffer *out) {
    if (time_flaw(type, count)) {
        format_flawed(type, count, out);
        return;
    }
    if (!buffer_reserve(out, LONGEST_TIME_TEXT))
        return;
    uint8_t *at = out->data + out->size;
    at = type->kind == TYPE_DATE
             ? put_date(at, type->width == sizeof(int32_t) ? count : count / MILLIS_PER_DAY)
             : put_time(at, type, count);
    out->size = (size_t)(at - out->data);
}
