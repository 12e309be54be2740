// Compares text as numbers, as instants and as times of day.
#include "columnar/value/collation.h"

#include "columnar/value/parts.h"
#include "util/hash.h"
#include "util/time_text.h"

#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

// ---- Numbers

typedef enum {
    MINUS_INFINITY,
    NEGATIVE,
    ZERO,
    POSITIVE,
    NO_NUMBER, // which includes infinity
} NumberClass;

static NumberClass classify_number(Bytes text, Numeral *numeral) {
    if (!numeral_parse(without_spaces(text), numeral))
        return text_is_word(text, "-inf") ? MINUS_INFINITY : NO_NUMBER; // SQLite's text of -9e999
    return !numeral_length(numeral) ? ZERO : numeral->negative ? NEGATIVE : POSITIVE;
}

static int compare_sizes(const Numeral *left, const Numeral *right) {
    size_t left_length = numeral_length(left), right_length = numeral_length(right);
    int order =
        ORDER(left->exponent + (int64_t)left_length, right->exponent + (int64_t)right_length);
    for (size_t i = 0; !order && i < size_min(left_length, right_length); i++)
        order = (int)numeral_digit(left, i) - (int)numeral_digit(right, i);
    return order ? order : ORDER(left_length, right_length);
}

static int compare_numbers(const Collation *collation, Bytes left, Bytes right) {
    (void)collation;
    Numeral a, b;
    NumberClass class = classify_number(left, &a), other = classify_number(right, &b);
    if (class != other)
        return ORDER(class, other);
    if (class == POSITIVE || class == NEGATIVE)
        return class == POSITIVE ? compare_sizes(&a, &b) : compare_sizes(&b, &a);
    return class == NO_NUMBER ? bytes_compare(left, right) : 0;
}

static uint64_t hash_number(const Collation *collation, Bytes text) {
    (void)collation;
    Numeral numeral;
    NumberClass class = classify_number(text, &numeral);
    if (class != POSITIVE && class != NEGATIVE)
        return class;
    uint64_t hash = hash_mix((uint64_t)numeral.exponent);
    for (size_t i = 0; i < numeral_length(&numeral); i++)
        hash = hash_mix(hash + numeral_digit(&numeral, i));
    return hash;
}

// ---- Times in their usual spelling, which need no parsing

enum {
    FILLED_SIZE = 32,
    DATE_SIZE = 10
};

typedef struct {
    char zeros[FILLED_SIZE];
    char limits[FILLED_SIZE]; // added to a byte's difference from `zeros`, it overflows if wrong
    uint32_t sizes;           // a bit for each length at which a text may end
} Spelling;

#define DIGIT "\x76"
#define PAIR DIGIT DIGIT
#define SAME "\x7f"
#define CLOCK_LIMITS PAIR SAME PAIR SAME PAIR SAME PAIR PAIR PAIR PAIR DIGIT
#define CLOCK_SIZES (1U << 5 | 1U << 8 | 0x1ffU << 10)

static const Spelling usual_clock = {"00:00:00.000000000", CLOCK_LIMITS, CLOCK_SIZES};
static const Spelling usual_instant = {"0000-00-00T00:00:00.000000000",
                                       PAIR PAIR SAME PAIR SAME PAIR SAME CLOCK_LIMITS,
                                       1U << DATE_SIZE | CLOCK_SIZES << (DATE_SIZE + 1)};

// Fills a text up with zeros, to words that sort as its time does. False for another spelling.
static ALWAYS_INLINE bool fill(const Spelling *spelling, Bytes text, uint8_t filled[FILLED_SIZE]) {
    bool has_date = spelling == &usual_instant;
    text.size -= has_date && text.size > DATE_SIZE + 1 && text.data[text.size - 1] == 'Z';
    if (text.size >= FILLED_SIZE || !(spelling->sizes >> text.size & 1))
        return false;
    memcpy(filled, spelling->zeros, FILLED_SIZE);
    memcpy(filled, text.data, text.size);
    if (has_date && text.size > DATE_SIZE && text.data[DATE_SIZE] == ' ')
        filled[DATE_SIZE] = 'T';
    uint64_t wrong = 0;
    for (size_t at = 0; at < FILLED_SIZE; at += sizeof wrong) {
        uint64_t difference = load_u64(filled + at) ^ load_u64(spelling->zeros + at);
        wrong |= difference | (difference + load_u64(spelling->limits + at));
    }
    return !(wrong & EIGHT_TIMES(0x80));
}

// ---- Times in any spelling

typedef enum {
    BLANK,
    BEFORE_MIDNIGHT, // a negative time of day
    A_TIME,
    NO_TIME,
} TimeClass;

// Its parts are compared in turn and not added up, so that a bound such as 2026-02-31 or 24:00
// comes after all of its month or day, and before the next.
typedef struct {
    TimeClass class;
    Moment moment;
    Bytes rest; // what follows the time
} Place;

static int compare_places(const Place *left, const Place *right) {
    if (left->class != right->class)
        return ORDER(left->class, right->class);
    const Moment *a = &left->moment, *b = &right->moment;
    const int64_t parts[][2] = {
        {a->date.year, b->date.year}, {a->date.month, b->date.month},
        {a->date.day, b->date.day},   {a->hour, b->hour},
        {a->minute, b->minute},       {a->second, b->second},
        {a->nanos, b->nanos},         {a->finer_than_nanos, b->finer_than_nanos}};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i][0] != parts[i][1])
            return (parts[i][0] < parts[i][1]) == (left->class == BEFORE_MIDNIGHT) ? 1 : -1;
    return bytes_compare(left->rest, right->rest);
}

static void set_clock(Moment *moment, int64_t seconds) {
    moment->hour = seconds / 3600;
    moment->minute = seconds / 60 % 60;
    moment->second = seconds % 60;
}

static void set_instant(Moment *moment, __int128 seconds) {
    __int128 second = (seconds % SECONDS_PER_DAY + SECONDS_PER_DAY) % SECONDS_PER_DAY;
    __int128 days = (seconds - second) / SECONDS_PER_DAY, most = INT64_MAX / 2;
    moment->date = date_from_days((int64_t)(days > most ? most : days < -most ? -most : days));
    set_clock(moment, (int64_t)second);
}

// SQLite hands an INTEGER over as its digits. As many digits as a year or an hour has are that.
static bool read_count(const Collation *collation, Bytes text, size_t first_part_size,
                       __int128 *nanos) {
    bool negative = text.size && text.data[0] == '-';
    Bytes digits = negative ? (Bytes){text.data + 1, text.size - 1} : text;
    uint64_t count;
    if ((!negative && text.size == first_part_size) || !text_to_u64(digits, &count))
        return false;
    *nanos = (__int128)count * (negative ? -collation->unit_nanos : collation->unit_nanos);
    return true;
}

static void end_place(Place *place, Bytes text, size_t taken) {
    if (taken)
        place->rest = (Bytes){text.data + taken, text.size - taken};
    else
        *place = (Place){text.size ? NO_TIME : BLANK, .rest = text};
}

static Place place_instant(const Collation *collation, Bytes text) {
    Place place = {A_TIME};
    Moment *moment = &place.moment;
    __int128 nanos;
    if (read_count(collation, text, sizeof "2026" - 1, &nanos)) {
        moment->nanos = (int64_t)((nanos % NANOS_PER_SECOND + NANOS_PER_SECOND) % NANOS_PER_SECOND);
        set_instant(moment, (nanos - moment->nanos) / NANOS_PER_SECOND);
        return place;
    }
    end_place(&place, text, moment_parse_start(text, moment));
    if (moment->offset)
        set_instant(moment, (__int128)date_to_days(moment->date) * SECONDS_PER_DAY +
                                moment_second_of_day(moment) - moment->offset);
    return place;
}

static Place place_clock(const Collation *collation, Bytes text) {
    size_t sign = text.size && text.data[0] == '-';
    Place place = {sign ? BEFORE_MIDNIGHT : A_TIME};
    __int128 nanos;
    if (read_count(collation, text, sizeof "23" - 1, &nanos)) {
        __int128 size = sign ? -nanos : nanos, seconds = size / NANOS_PER_SECOND;
        place.moment.nanos = (int64_t)(size % NANOS_PER_SECOND);
        set_clock(&place.moment, seconds > INT64_MAX ? INT64_MAX : (int64_t)seconds);
        return place;
    }
    Bytes clock = sign ? (Bytes){text.data + 1, text.size - 1} : text;
    size_t taken = moment_parse_clock_start(clock, &place.moment);
    end_place(&place, text, taken ? taken + sign : 0);
    return place;
}

static ALWAYS_INLINE int compare_times(const Collation *collation, const Spelling *usual,
                                       Place (*place)(const Collation *, Bytes), Bytes left,
                                       Bytes right) {
    uint8_t left_filled[FILLED_SIZE], right_filled[FILLED_SIZE];
    if (fill(usual, left, left_filled) && fill(usual, right, right_filled))
        return memcmp(left_filled, right_filled, FILLED_SIZE);
    Place a = place(collation, without_spaces(left)), b = place(collation, without_spaces(right));
    return compare_places(&a, &b);
}

static int compare_instants(const Collation *collation, Bytes left, Bytes right) {
    return compare_times(collation, &usual_instant, place_instant, left, right);
}

static int compare_clocks(const Collation *collation, Bytes left, Bytes right) {
    return compare_times(collation, &usual_clock, place_clock, left, right);
}

static uint64_t hash_place(Place place) {
    const Moment *moment = &place.moment;
    const int64_t parts[] = {moment->date.year, moment->date.month, moment->date.day, moment->hour,
                             moment->minute,    moment->second,     moment->nanos};
    return key_hash(0, (Bytes){(const uint8_t *)parts, sizeof parts});
}

static uint64_t hash_instant(const Collation *collation, Bytes text) {
    return hash_place(place_instant(collation, without_spaces(text)));
}

static uint64_t hash_clock(const Collation *collation, Bytes text) {
    return hash_place(place_clock(collation, without_spaces(text)));
}

// ---- The collations

enum {
    NUMBER,
    DATE,
    TIMESTAMP, // one for each TimeUnit, as with TIME
    TIME = TIMESTAMP + UNIT_NANOSECOND + 1,
};

#define NAMED(name) name, "TEXT COLLATE " name

const Collation collations[] = {
    [NUMBER] = {NAMED("lance_number"), compare_numbers, hash_number},
    [DATE] = {NAMED("lance_date"), compare_instants, hash_instant,
              (int64_t)SECONDS_PER_DAY *NANOS_PER_SECOND},
    [TIMESTAMP] = {NAMED("lance_timestamp_s"), compare_instants, hash_instant, NANOS_PER_SECOND},
    {NAMED("lance_timestamp_ms"), compare_instants, hash_instant, 1000000},
    {NAMED("lance_timestamp_us"), compare_instants, hash_instant, 1000},
    {NAMED("lance_timestamp_ns"), compare_instants, hash_instant, 1},
    [TIME] = {NAMED("lance_time_s"), compare_clocks, hash_clock, NANOS_PER_SECOND},
    {NAMED("lance_time_ms"), compare_clocks, hash_clock, 1000000},
    {NAMED("lance_time_us"), compare_clocks, hash_clock, 1000},
    {NAMED("lance_time_ns"), compare_clocks, hash_clock, 1},
    {NULL},
};

const Collation *collation_of_type(const Type *type) {
    switch (type->kind) {
    case TYPE_UINT:
        return type->width == sizeof(uint64_t) ? &collations[NUMBER] : NULL;
    case TYPE_DECIMAL:
        return decimal_is_narrow(type) ? NULL : &collations[NUMBER];
    case TYPE_DATE:
        return &collations[type->width == sizeof(int32_t) ? DATE : TIMESTAMP + UNIT_MILLISECOND];
    case TYPE_TIMESTAMP:
        return &collations[TIMESTAMP + type->unit];
    case TYPE_TIME:
        return &collations[TIME + type->unit];
    default:
        return NULL;
    }
}
