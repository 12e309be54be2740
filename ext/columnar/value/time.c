// Dates, times and timestamps as ISO 8601 text.
#include "columnar/value/parts.h"
#include "util/text.h"
#include "util/time_text.h"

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
