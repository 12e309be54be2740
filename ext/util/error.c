// Writes an error's message within its fixed size.
#include "util/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    DRAFT_SIZE = 10 * 1024
};

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static void keep_both_ends(Error *error, const char *draft) {
    size_t length = strlen(draft);
    if (length < sizeof error->message) {
        memcpy(error->message, draft, length + 1);
        return;
    }
    size_t head = sizeof error->message / 2 - 4;
    size_t tail = length - head;
    while (head > 0 && continues_character(draft[head]))
        head--;
    while (continues_character(draft[tail]))
        tail++;
    snprintf(error->message, sizeof error->message, "%.*s...%.508s", (int)head, draft,
             draft + tail);
}

void error_write(Error *error, ErrorKind kind, const char *format, ...) {
    char draft[DRAFT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(draft, sizeof draft, format, arguments);
    va_end(arguments);
    error->kind = kind;
    error->subject[0] = 0;
    keep_both_ends(error, draft);
}

void error_write_prefix(Error *error, const char *format, ...) {
    char context[DRAFT_SIZE - sizeof error->message - 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    char draft[DRAFT_SIZE];
    snprintf(draft, sizeof draft, "%s: %s", context, error->message);
    keep_both_ends(error, draft);
}

void error_set_subject(Error *error, const char *subject) {
    snprintf(error->subject, sizeof error->subject, "%s", subject);
}
