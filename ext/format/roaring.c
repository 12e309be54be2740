// Values are grouped by their upper 16 bits. A group holds its lower halves as a sorted array, as
// 65,536 bits, or as runs.
#include "format/roaring.h"

enum {
    COOKIE_WITHOUT_RUNS = 12346,
    COOKIE_WITH_RUNS = 12347,
    GROUP_VALUES = 1 << 16,
    MOST_GROUPS = 1 << 16,
    LARGEST_ARRAY = 4096,
    BITS_SIZE = GROUP_VALUES / 8,
    HEADER_SIZE = 4,   // u16 upper bits, u16 count - 1
    POSITION_SIZE = 4, // u32 from the start
    RUN_SIZE = 4,      // u16 first value, u16 length - 1
};

static uint32_t group_upper(const Roaring *set, size_t group) {
    return load_u16(set->headers + group * HEADER_SIZE);
}

static size_t group_cardinality(const Roaring *set, size_t group) {
    return (size_t)load_u16(set->headers + group * HEADER_SIZE + 2) + 1;
}

static bool group_has_runs(const Roaring *set, size_t group) {
    return set->run_flags && bitmap_get(set->run_flags, group);
}

static size_t group_position(const Roaring *set, size_t group) {
    return set->positions ? load_u32(set->positions + group * POSITION_SIZE)
                          : set->few_positions[group];
}

static size_t plain_body_size(size_t cardinality) {
    return cardinality > LARGEST_ARRAY ? BITS_SIZE : cardinality * 2;
}

static bool take(Bytes *rest, size_t size, const uint8_t **taken, Error *error) {
    if (size > rest->size || !rest->data)
        return fail(error, "the Roaring bitmap is cut short");
    *taken = rest->data;
    rest->data += size;
    rest->size -= size;
    return true;
}

static bool read_preamble(Bytes *rest, Roaring *set, Error *error) {
    const uint8_t *word;
    if (!take(rest, 4, &word, error))
        return false;
    if (load_u16(word) == COOKIE_WITH_RUNS) {
        set->group_count = (size_t)load_u16(word + 2) + 1;
        if (!take(rest, bitmap_size(set->group_count), &set->run_flags, error))
            return false;
    } else {
        if (load_u32(word) != COOKIE_WITHOUT_RUNS)
            return fail(error, "not a Roaring bitmap");
        if (!take(rest, 4, &word, error))
            return false;
        set->group_count = load_u32(word);
        if (set->group_count > MOST_GROUPS)
            return fail(error, "the Roaring bitmap claims %zu containers", set->group_count);
    }
    bool indexed = !set->run_flags || set->group_count > ROARING_UNINDEXED_GROUPS;
    return take(rest, set->group_count * HEADER_SIZE, &set->headers, error) &&
           (!indexed || take(rest, set->group_count * POSITION_SIZE, &set->positions, error));
}

// What a group's body holds.
typedef struct {
    size_t count;
    size_t end; // one above the highest value
    bool disordered;
} Content;

static void content_add(Content *content, size_t first, size_t count) {
    content->disordered |= first < content->end || first + count > GROUP_VALUES;
    content->count += count;
    content->end = first + count;
}

static bool read_runs(Bytes *rest, Content *content, Error *error) {
    const uint8_t *count, *runs;
    if (!take(rest, 2, &count, error) ||
        !take(rest, (size_t)load_u16(count) * RUN_SIZE, &runs, error))
        return false;
    for (; runs < rest->data; runs += RUN_SIZE)
        content_add(content, load_u16(runs), (size_t)load_u16(runs + 2) + 1);
    return true;
}

static bool read_plain(Bytes *rest, size_t cardinality, Content *content, Error *error) {
    const uint8_t *body;
    if (!take(rest, plain_body_size(cardinality), &body, error))
        return false;
    if (cardinality <= LARGEST_ARRAY) {
        for (size_t i = 0; i < cardinality; i++)
            content_add(content, load_u16(body + i * 2), 1);
        return true;
    }
    for (size_t at = 0; at < BITS_SIZE; at += sizeof(uint64_t)) {
        uint64_t word = load_u64(body + at);
        content->count += (size_t)__builtin_popcountll(word);
        if (word)
            content->end = at * 8 + 64 - (size_t)__builtin_clzll(word);
    }
    return true;
}

static bool read_group(Bytes *rest, Roaring *set, size_t group, Error *error) {
    size_t position = (size_t)(rest->data - set->start), expected = group_cardinality(set, group);
    if (!set->positions)
        set->few_positions[group] = (uint32_t)position;
    if (group_position(set, group) != position)
        return fail(error, "container %zu of the Roaring bitmap has a wrong offset", group);
    Content content = {0};
    if (group_has_runs(set, group) ? !read_runs(rest, &content, error)
                                   : !read_plain(rest, expected, &content, error))
        return false;
    if (content.disordered || (group && group_upper(set, group) <= group_upper(set, group - 1)))
        return fail(error, "container %zu of the Roaring bitmap is out of order", group);
    if (content.count != expected)
        return fail(error, "container %zu of the Roaring bitmap holds %zu values and claims %zu",
                    group, content.count, expected);
    set->cardinality += expected;
    set->maximum = group_upper(set, group) << 16 | (uint32_t)(content.end - 1);
    return true;
}

bool roaring_open(Bytes bytes, Roaring *set, Error *error) {
    Roaring checked = {.start = bytes.data};
    *set = (Roaring){0};
    if (!read_preamble(&bytes, &checked, error))
        return false;
    for (size_t group = 0; group < checked.group_count; group++)
        if (!read_group(&bytes, &checked, group, error))
            return false;
    *set = checked;
    return true;
}

// Among records that start with ascending u16 keys, finds the last whose key is not above `key`.
static bool find_floor(const uint8_t *records, size_t count, size_t stride, uint32_t key,
                       size_t *index) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (load_u16(records + middle * stride) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low ? low - 1 : 0;
    return low > 0;
}

bool roaring_contains(const Roaring *set, uint32_t value) {
    uint32_t upper = value >> 16, lower = value & (GROUP_VALUES - 1);
    size_t group, index;
    if (!find_floor(set->headers, set->group_count, HEADER_SIZE, upper, &group) ||
        group_upper(set, group) != upper)
        return false;
    const uint8_t *body = set->start + group_position(set, group);
    if (group_has_runs(set, group)) {
        const uint8_t *runs = body + 2;
        return find_floor(runs, load_u16(body), RUN_SIZE, lower, &index) &&
               lower - load_u16(runs + index * RUN_SIZE) <= load_u16(runs + index * RUN_SIZE + 2);
    }
    size_t cardinality = group_cardinality(set, group);
    if (cardinality > LARGEST_ARRAY)
        return bitmap_get(body, lower);
    return find_floor(body, cardinality, 2, lower, &index) && load_u16(body + index * 2) == lower;
}

// The lowest lower half in a group that is not below `lower`.
static bool next_in_group(const Roaring *set, size_t group, uint32_t lower, uint32_t *found) {
    const uint8_t *body = set->start + group_position(set, group);
    bool runs = group_has_runs(set, group);
    size_t count = runs ? load_u16(body) : group_cardinality(set, group);
    if (!runs && count > LARGEST_ARRAY) {
        for (; lower < GROUP_VALUES; lower = (lower | 63) + 1) {
            uint64_t word = load_u64(body + lower / 64 * sizeof word) >> lower % 64;
            if (word) {
                *found = lower + (uint32_t)__builtin_ctzll(word);
                return true;
            }
        }
        return false;
    }
    const uint8_t *records = runs ? body + 2 : body;
    size_t stride = runs ? RUN_SIZE : 2, index;
    if (find_floor(records, count, stride, lower, &index)) {
        const uint8_t *record = records + index++ * stride;
        *found = lower;
        if (lower - load_u16(record) <= (runs ? load_u16(record + 2) : 0U))
            return true;
    }
    if (index < count)
        *found = load_u16(records + index * stride);
    return index < count;
}

bool roaring_next(const Roaring *set, uint64_t from, uint32_t *member) {
    if (!set->cardinality || from > set->maximum)
        return false;
    uint32_t upper = (uint32_t)from >> 16, lower;
    size_t group;
    find_floor(set->headers, set->group_count, HEADER_SIZE, upper, &group);
    for (; group < set->group_count; group++) {
        uint32_t own = group_upper(set, group);
        if (own >= upper && next_in_group(set, group, own == upper ? (uint16_t)from : 0, &lower)) {
            *member = own << 16 | lower;
            return true;
        }
    }
    return false;
}

// How many values, from `start` on, share their upper bits.
static size_t group_length(const uint32_t *values, size_t count, size_t start) {
    size_t end = start + 1;
    while (end < count && values[end] >> 16 == values[start] >> 16)
        end++;
    return end - start;
}

static void write_body(const uint32_t *values, size_t count, Buffer *out) {
    if (count <= LARGEST_ARRAY) {
        for (size_t i = 0; i < count; i++)
            buffer_append_u16(out, (uint16_t)values[i]);
        return;
    }
    uint8_t *bits = buffer_extend_zeroed(out, BITS_SIZE);
    for (size_t i = 0; bits && i < count; i++)
        bitmap_set(bits, (uint16_t)values[i]);
}

void roaring_write(const uint32_t *values, size_t count, Buffer *out) {
    size_t groups = 0;
    for (size_t at = 0; at < count; at += group_length(values, count, at))
        groups++;
    buffer_append_u32(out, COOKIE_WITHOUT_RUNS);
    buffer_append_u32(out, (uint32_t)groups);
    for (size_t at = 0, length; at < count; at += length) {
        length = group_length(values, count, at);
        buffer_append_u16(out, (uint16_t)(values[at] >> 16));
        buffer_append_u16(out, (uint16_t)(length - 1));
    }
    size_t position = 2 * sizeof(uint32_t) + groups * (HEADER_SIZE + POSITION_SIZE);
    for (size_t at = 0, length; at < count; at += length) {
        length = group_length(values, count, at);
        buffer_append_u32(out, (uint32_t)position);
        position += plain_body_size(length);
    }
    for (size_t at = 0, length; at < count; at += length) {
        length = group_length(values, count, at);
        write_body(values + at, length, out);
    }
}
