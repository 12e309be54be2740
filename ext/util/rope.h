// The content of a file as a list of parts, so that column buffers reach storage without a copy.
// A zeroed Rope is empty. Failure is sticky, as in Buffer.
#pragma once

#include "util/buffer.h"
#include "util/vector.h"

typedef struct {
    VECTOR(Bytes) parts;  // without the tail
    VECTOR(void *) owned; // to free
    Buffer tail;          // small pieces gather here, to keep the parts few
    size_t size;
    bool failed;
} Rope;

void rope_free(Rope *rope);

void rope_copy(Rope *rope, const void *data, size_t size);
// The bytes must outlive the rope.
void rope_borrow(Rope *rope, Bytes bytes);
// Takes the buffer's memory, or its failure, and leaves it empty.
void rope_adopt(Rope *rope, Buffer *buffer);
// Moves all of `other`, or its failure, to the end, and leaves it empty.
void rope_join(Rope *rope, Rope *other);
// If a part from `first_part` on borrows from the buffer, takes its memory and leaves it empty.
void rope_keep_lender(Rope *rope, size_t first_part, Buffer *buffer);
void rope_pad(Rope *rope, size_t multiple);

MUST_USE bool rope_check(const Rope *rope, Error *error);

size_t rope_part_count(const Rope *rope);
Bytes rope_part(const Rope *rope, size_t index);
bool rope_equals(const Rope *rope, Bytes bytes);
void rope_flatten(const Rope *rope, Buffer *out);

// A place in a rope. With only the rope set, it is the start.
typedef struct {
    const Rope *rope;
    size_t part;
    size_t offset; // in that part
} RopeReader;

// Up to `most` bytes that lie together. It gives none only at the end, or if `most` is 0.
Bytes rope_take(RopeReader *reader, size_t most);
// Moves on by `size` bytes or to the end, copies them unless `to` is NULL, and counts them.
size_t rope_read(RopeReader *reader, size_t size, uint8_t *to);
