// Takes its input as the arguments of CREATE VIRTUAL TABLE, one a line, as a uri and as `at`.
#include "fuzz.h"

#include "store/uri.h"
#include "table/table.h"
#include "util/arguments.h"

static const char *const NAMES[] = {"uri", "at", "on_error", "max_memtable_rows"};

static void try_value(const char *text) {
    Error error;
    Uri uri;
    if (uri_parse(text, &uri, &error))
        require(uri.scheme != URI_OTHER && strlen(uri.shown) <= strlen(text));
    (void)!table_check_at(text, &error);
}

static void try_quoting(const char *text, Arena *arena) {
    Buffer quoted = {0};
    buffer_append_text(&quoted, " AT = '");
    for (const char *at = text; *at; at++)
        buffer_printf(&quoted, *at == '\'' ? "'%c" : "%c", *at);
    buffer_append_text(&quoted, "' ");
    const char *argument = buffer_text(&quoted), *values[COUNT_OF(NAMES)];
    Error error;
    require(arguments_parse(&argument, 1, NAMES, COUNT_OF(NAMES), 1, arena, values, &error));
    require(!values[0] && strcmp(values[1], text) == 0);
    buffer_free(&quoted);
}

static void try_arguments(const char *text, Arena *arena) {
    const char *texts[8], *values[COUNT_OF(NAMES)];
    size_t count = 0;
    while (*text && count < COUNT_OF(texts)) {
        size_t length = strcspn(text, "\n");
        texts[count++] = arena_copy(arena, (Bytes){(const uint8_t *)text, length});
        text += length + (text[length] != 0);
    }
    Error error;
    if (!arguments_parse(texts, count, NAMES, COUNT_OF(NAMES), 2, arena, values, &error))
        return;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (values[i])
            try_value(values[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena arena = {0};
    const char *text = arena_copy(&arena, (Bytes){data, size});
    try_value(text);
    try_quoting(text, &arena);
    try_arguments(text, &arena);
    arena_free(&arena);
    return 0;
}
