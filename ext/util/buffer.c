// The growth of buffers, and text appended to them.
#include "util/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SMALLEST_CAPACITY = 32,
    SMALLEST_HUGE_CAPACITY = 4 * 1024 * 1024
};

void buffer_free(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){0};
}

// Filling a large buffer is mostly page faults. The advice covers whole pages, the allocator's
// header included, so that its mapping stays in one piece and can still grow in place.
static void prefer_huge_pages(uint8_t *data, size_t size) {
#ifdef MADV_HUGEPAGE
    if (size < SMALLEST_HUGE_CAPACITY)
        return;
    size_t lead = (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
    madvise(data - lead, lead + size, MADV_HUGEPAGE);
#else
    (void)data;
    (void)size;
#endif
}

bool buffer_grow(Buffer *buffer, size_t extra) {
    size_t needed;
    uint8_t *data = NULL;
    if (!buffer->failed && checked_add(buffer->size, extra, &needed) && needed <= SIZE_MAX / 4) {
        needed = size_max(needed, size_max(buffer->capacity * 2, SMALLEST_CAPACITY));
        data = realloc(buffer->data, needed);
    }
    if (!data) {
        buffer->failed = true;
        return false;
    }
    prefer_huge_pages(data, needed);
    buffer->data = data;
    buffer->capacity = needed;
    return true;
}

void *buffer_extend_zeroed(Buffer *buffer, size_t size) {
    void *at = buffer_extend(buffer, size);
    return at ? memset(at, 0, size) : NULL;
}

void buffer_append_zeros(Buffer *buffer, size_t count) {
    if (count)
        buffer_extend_zeroed(buffer, count);
}

void buffer_pad(Buffer *buffer, size_t multiple) {
    buffer_append_zeros(buffer, (multiple - buffer->size % multiple) % multiple);
}

void buffer_append_text(Buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0 || !buffer_reserve(buffer, (size_t)length + 1)) {
        buffer->failed = true;
        return;
    }
    va_start(arguments, format);
    vsnprintf((char *)buffer->data + buffer->size, (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)length;
}

const char *buffer_text(Buffer *buffer) {
    if (!buffer_reserve(buffer, 1))
        return NULL;
    buffer->data[buffer->size] = 0;
    return (const char *)buffer->data;
}
