// Gathers the parts of a rope, and copies the small ones together.
#include "util/rope.h"

#include <stdlib.h>

// Below this size a copy is cheaper than one more part to write.
enum {
    SMALLEST_OWN_PART = 16 * 1024
};

void rope_free(Rope *rope) {
    for (size_t i = 0; i < rope->owned.count; i++)
        free(rope->owned.items[i]);
    VECTOR_FREE(&rope->owned);
    VECTOR_FREE(&rope->parts);
    buffer_free(&rope->tail);
    *rope = (Rope){0};
}

static void take_as_part(Rope *rope, Buffer *buffer) {
    Bytes part = buffer_bytes(buffer);
    if (!buffer->failed && VECTOR_APPEND(&rope->owned, buffer->data)) {
        buffer->data = NULL;
        rope->failed |= !VECTOR_APPEND(&rope->parts, part);
    } else {
        rope->failed = true;
    }
    buffer_free(buffer);
}

static void close_tail(Rope *rope) {
    if (rope->tail.size)
        take_as_part(rope, &rope->tail);
}

void rope_copy(Rope *rope, const void *data, size_t size) {
    buffer_append(&rope->tail, data, size);
    rope->size += size;
}

void rope_borrow(Rope *rope, Bytes bytes) {
    if (bytes.size < SMALLEST_OWN_PART) {
        rope_copy(rope, bytes.data, bytes.size);
        return;
    }
    close_tail(rope);
    rope->failed |= !VECTOR_APPEND(&rope->parts, bytes);
    rope->size += bytes.size;
}

void rope_adopt(Rope *rope, Buffer *buffer) {
    if (buffer->size < SMALLEST_OWN_PART && !buffer->failed) {
        rope_copy(rope, buffer->data, buffer->size);
        buffer_free(buffer);
        return;
    }
    close_tail(rope);
    rope->size += buffer->size;
    take_as_part(rope, buffer);
}

void rope_join(Rope *rope, Rope *other) {
    rope->failed |= other->failed;
    if (other->parts.count)
        close_tail(rope);
    for (size_t i = 0; i < other->parts.count; i++) {
        rope->failed |= !VECTOR_APPEND(&rope->parts, other->parts.items[i]);
        rope->size += other->parts.items[i].size;
    }
    for (; other->owned.count && !rope->failed; other->owned.count -= !rope->failed)
        rope->failed = !VECTOR_APPEND(&rope->owned, other->owned.items[other->owned.count - 1]);
    rope_adopt(rope, &other->tail);
    rope_free(other);
}

void rope_keep_lender(Rope *rope, size_t first_part, Buffer *buffer) {
    for (size_t i = first_part; buffer->size && i < rope->parts.count; i++) {
        if ((uintptr_t)rope->parts.items[i].data - (uintptr_t)buffer->data >= buffer->size)
            continue;
        if (VECTOR_APPEND(&rope->owned, buffer->data))
            *buffer = (Buffer){0};
        else
            rope->failed = true;
        return;
    }
}

void rope_pad(Rope *rope, size_t multiple) {
    size_t padding = (multiple - rope->size % multiple) % multiple;
    buffer_append_zeros(&rope->tail, padding);
    rope->size += padding;
}

bool rope_check(const Rope *rope, Error *error) {
    return !(rope->failed || rope->tail.failed) || fail_no_memory(error);
}

size_t rope_part_count(const Rope *rope) {
    return rope->parts.count + (rope->tail.size > 0);
}

Bytes rope_part(const Rope *rope, size_t index) {
    return index < rope->parts.count ? rope->parts.items[index] : buffer_bytes(&rope->tail);
}

bool rope_equals(const Rope *rope, Bytes bytes) {
    bool same = rope->size == bytes.size;
    for (size_t i = 0, at = 0; same && i < rope_part_count(rope); i++) {
        Bytes part = rope_part(rope, i);
        same = bytes_equal(part, (Bytes){bytes.data + at, part.size});
        at += part.size;
    }
    return same;
}

void rope_flatten(const Rope *rope, Buffer *out) {
    buffer_reserve(out, rope->size);
    for (size_t i = 0; i < rope_part_count(rope); i++) {
        Bytes part = rope_part(rope, i);
        buffer_append(out, part.data, part.size);
    }
}

Bytes rope_take(RopeReader *reader, size_t most) {
    if (reader->part == rope_part_count(reader->rope))
        return (Bytes){0};
    Bytes part = rope_part(reader->rope, reader->part);
    Bytes taken = {part.data + reader->offset, size_min(most, part.size - reader->offset)};
    reader->offset += taken.size;
    if (reader->offset == part.size)
        *reader = (RopeReader){reader->rope, reader->part + 1};
    return taken;
}

size_t rope_read(RopeReader *reader, size_t size, uint8_t *to) {
    size_t done = 0;
    for (Bytes piece; (piece = rope_take(reader, size - done)).size; done += piece.size)
        if (to)
            memcpy(to + done, piece.data, piece.size);
    return done;
}
