// Growable bytes. A zeroed Buffer is empty. After an allocation fails, appends do nothing and
// `failed` stays set, so an encoder reads straight down and calls buffer_check once at the end.
#pragma once

#include "util/bytes.h"
#include "util/error.h"

typedef struct {
    uint8_t *data; // aligned for any type
    size_t size;
    size_t capacity;
    bool failed;
} Buffer;

void buffer_free(Buffer *buffer);
bool buffer_grow(Buffer *buffer, size_t extra);

// Makes room for `extra` more bytes.
static inline bool buffer_reserve(Buffer *buffer, size_t extra) {
    return (buffer->data && !buffer->failed && extra <= buffer->capacity - buffer->size) ||
           (buffer_grow(buffer, extra) && buffer->data);
}

// Adds `size` uninitialised bytes and returns them, or NULL.
static inline void *buffer_extend(Buffer *buffer, size_t size) {
    if (!buffer_reserve(buffer, size))
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline void buffer_append(Buffer *buffer, const void *data, size_t size) {
    void *at = size ? buffer_extend(buffer, size) : NULL;
    if (at)
        memcpy(at, data, size);
}

static inline void buffer_append_u8(Buffer *buffer, uint8_t value) {
    buffer_append(buffer, &value, sizeof value);
}

static inline void buffer_append_u16(Buffer *buffer, uint16_t value) {
    buffer_append(buffer, &value, sizeof value);
}

static inline void buffer_append_u32(Buffer *buffer, uint32_t value) {
    buffer_append(buffer, &value, sizeof value);
}

static inline void buffer_append_u64(Buffer *buffer, uint64_t value) {
    buffer_append(buffer, &value, sizeof value);
}

// Adds `size` zero bytes and returns them, or NULL.
void *buffer_extend_zeroed(Buffer *buffer, size_t size);
void buffer_append_zeros(Buffer *buffer, size_t count);
void buffer_pad(Buffer *buffer, size_t multiple);
void buffer_append_text(Buffer *buffer, const char *text);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

// The content with a NUL after it (not counted in `size`), or NULL after a failure.
const char *buffer_text(Buffer *buffer);

// Shortens the content, keeps the memory and forgets an earlier failure.
static inline void buffer_truncate(Buffer *buffer, size_t size) {
    buffer->size = size_min(size, buffer->size);
    buffer->failed = false;
}

static inline Bytes buffer_bytes(const Buffer *buffer) {
    return (Bytes){buffer->data, buffer->size};
}

MUST_USE static inline bool buffer_check(const Buffer *buffer, Error *error) {
    return !buffer->failed || fail_no_memory(error);
}
