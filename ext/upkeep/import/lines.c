// Reads a file in pieces, and keeps only what the current line needs.
#include "upkeep/import/lines.h"

#include "util/limits.h"

#include <inttypes.h>

#define PIECE_BYTES MIB

bool lines_point_at(const Lines *lines, uint64_t number, Error *error) {
    return !error_ends_query(error) &&
           fail_within(error, "%s: line %" PRIu64, lines->uri.shown, number);
}

bool lines_refuse_row(const Lines *lines, uint64_t number, Error *error) {
    fail_over_limit(error,
                    "the row is over the limit of %zu MiB, or has a quote that is not closed",
                    LIMIT_IMPORT_ROW_BYTES / MIB);
    return lines_point_at(lines, number, error);
}

static bool read_piece(Lines *lines, Error *error) {
    StoreRequest *read = &lines->read;
    Buffer *text = &lines->text;
    if (!store_run_all(lines->store, read, 1, error))
        return false;
    if (read->offset == 0)
        lines->info = read->info;
    else if (!store_info_equal(lines->info, read->info) || read->data.size == 0)
        return fail(error, "%s: the file changed while it was read", lines->uri.shown);
    read->offset += read->data.size;
    if (lines->next)
        memmove(text->data, text->data + lines->next, text->size - lines->next);
    text->size -= lines->next;
    lines->feed_at -= lines->next;
    lines->next = 0;
    buffer_append(text, read->data.data, read->data.size);
    return buffer_check(text, error);
}

static size_t find_byte(const Buffer *text, size_t start, size_t end, int byte) {
    const uint8_t *found = start < end ? memchr(text->data + start, byte, end - start) : NULL;
    return found ? (size_t)(found - text->data) : end;
}

// The place after the next line, or 0 if only more of the file can tell.
static size_t find_end(Lines *lines) {
    const Buffer *text = &lines->text;
    lines->feed_at = find_byte(text, lines->feed_at, text->size, '\n');
    size_t lone_return = find_byte(text, lines->next, lines->feed_at, '\r');
    if (lone_return + 1 < lines->feed_at)
        return lone_return + 1;
    return lines->feed_at < text->size ? lines->feed_at + 1 : 0;
}

bool lines_next(Lines *lines, Error *error) {
    size_t end;
    lines->number++;
    while (!(end = find_end(lines)) && lines->read.offset < lines->info.size &&
           lines->text.size - lines->next <= LIMIT_IMPORT_ROW_BYTES)
        if (!read_piece(lines, error))
            return false;
    end = end ? end : lines->text.size;
    if (end - lines->next > LIMIT_IMPORT_ROW_BYTES)
        return lines_refuse_row(lines, lines->number, error);
    lines->line = (Bytes){end ? lines->text.data + lines->next : NULL, end - lines->next};
    lines->next = end;
    lines->feed_at = size_max(lines->feed_at, end);
    return true;
}

static bool starts_with(const Buffer *text, const char *mark) {
    return text->size >= strlen(mark) && memcmp(text->data, mark, strlen(mark)) == 0;
}

// An object in a bucket is a key under some prefix. A local file can be a store's root.
static bool open_file(Lines *lines, Interrupt interrupt, Error *error) {
    Uri folder = lines->uri;
    const char *key = "";
    if (uri_is_in_bucket(folder.scheme)) {
        key = strrchr(lines->uri.path, '/');
        if (!key++)
            return fail(error, "%s is a bucket, and no file in one", folder.shown);
        *strrchr(folder.shown, '/') = 0;
    }
    if (!store_open(folder.shown, interrupt, &lines->store, error))
        return false;
    lines->read = (StoreRequest){STORE_READ, key,
                                 .length = size_max(PIECE_BYTES, lines->store->traits.read_bytes)};
    return true;
}

bool lines_open(Lines *lines, const char *uri, Interrupt interrupt, Error *error) {
    static const char utf8_mark[] = "\xef\xbb\xbf";
    if (!uri_parse(uri, &lines->uri, error) || !open_file(lines, interrupt, error) ||
        !read_piece(lines, error))
        return false;
    if (starts_with(&lines->text, "\xff\xfe") || starts_with(&lines->text, "\xfe\xff"))
        return fail_at_line(lines, 1, error,
                            "the file is UTF-16; convert it with iconv -f UTF-16 -t UTF-8");
    if (starts_with(&lines->text, utf8_mark))
        lines->next = lines->feed_at = strlen(utf8_mark);
    return lines_next(lines, error);
}

void lines_close(Lines *lines) {
    store_request_free(&lines->read);
    buffer_free(&lines->text);
    store_close(lines->store);
}
