#include "store/s3/xml.h"

#include "store/s3/clock.h"
#include "store/s3/libraries.h"
#include "util/limits.h"
#include "util/text.h"

#define FNV_PRIME UINT64_C(0x100000001b3)

enum {
    DEEPEST_ELEMENT = 16
};

// `path` names an element from below the root, as "Contents/Key".
typedef bool (*Visitor)(void *context, const char *path, const char *text, Error *error);

typedef struct {
    XML_Parser parser;
    const char *root;
    Visitor visit;
    void *context;
    Error *error;
    bool stopped;
    size_t depth;
    size_t path_sizes[DEEPEST_ELEMENT];
    Buffer path, text;
} Document;

static void stop_unless(Document *document, bool ok) {
    document->stopped |= !ok;
    if (!ok)
        libexpat.StopParser(document->parser, XML_FALSE);
}

static bool enter(Document *document, const char *name) {
    if (document->depth == 0 && strcmp(name, document->root) != 0)
        return fail(document->error, "it holds no %s", document->root);
    if (document->depth == DEEPEST_ELEMENT)
        return fail(document->error, "its elements nest over %d deep", DEEPEST_ELEMENT);
    document->path_sizes[document->depth++] = document->path.size;
    if (document->depth > 2)
        buffer_append_u8(&document->path, '/');
    if (document->depth > 1)
        buffer_append_text(&document->path, name);
    document->text.size = 0;
    return true;
}

static bool leave(Document *document) {
    const char *path = buffer_text(&document->path), *text = buffer_text(&document->text);
    if (!path || !text)
        return fail_no_memory(document->error);
    bool ok = document->visit(document->context, path, text, document->error);
    document->path.size = document->path_sizes[--document->depth];
    document->text.size = 0;
    return ok;
}

static void on_start(void *context, const char *name, const char **attributes) {
    (void)attributes;
    Document *document = context;
    if (!document->stopped)
        stop_unless(document, enter(document, name));
}

static void on_end(void *context, const char *name) {
    (void)name;
    Document *document = context;
    if (!document->stopped)
        stop_unless(document, leave(document));
}

static void on_text(void *context, const char *text, int size) {
    buffer_append(&((Document *)context)->text, text, (size_t)size);
}

// S3 sends none, and without one no entity can expand.
static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_subset) {
    (void)name, (void)system, (void)public, (void)has_subset;
    Document *document = context;
    stop_unless(document, fail(document->error, "it has a DOCTYPE"));
}

static bool walk(Bytes xml, const char *root, Visitor visit, void *context, Error *error) {
    if (xml.size > LIMIT_S3_PAGE_BYTES)
        return fail(error, "over the limit of %zu bytes", LIMIT_S3_PAGE_BYTES);
    if (!s3_libraries_load(error))
        return false;
    Document document = {libexpat.ParserCreate(NULL), root, visit, context, error};
    XML_Parser parser = document.parser;
    if (!parser)
        return fail_no_memory(error);
    libexpat.SetUserData(parser, &document);
    libexpat.SetElementHandler(parser, on_start, on_end);
    libexpat.SetCharacterDataHandler(parser, on_text);
    libexpat.SetStartDoctypeDeclHandler(parser, on_doctype);
    bool ok = libexpat.Parse(parser, (const char *)xml.data, (int)xml.size, true) == XML_STATUS_OK;
    if (!ok && !document.stopped) {
        enum XML_Error cause = libexpat.GetErrorCode(parser);
        fail_as(error, cause == XML_ERROR_NO_MEMORY ? ERROR_NO_MEMORY : ERROR_FAILED, "%s",
                libexpat.ErrorString(cause));
    }
    libexpat.ParserFree(parser);
    buffer_free(&document.path);
    buffer_free(&document.text);
    return ok && !document.stopped;
}

// Keys are kept as they come, since the page may say only at its end how they are encoded.
typedef struct {
    ListingPage *page;
    Buffer entries; // StoreEntry
    StoreEntry current;
    Arena memory;
    bool url_encoded, truncated;
} PageReader;

static bool finish_entry(PageReader *reader, bool is_directory, Error *error) {
    if (!reader->current.name)
        return fail(error, "an entry has no key");
    reader->current.is_directory = is_directory;
    buffer_append(&reader->entries, &reader->current, sizeof reader->current);
    reader->current = (StoreEntry){0};
    return buffer_check(&reader->entries, error);
}

static bool visit_page(void *context, const char *path, const char *text, Error *error) {
    PageReader *reader = context;
    StoreEntry *current = &reader->current;
    if (strcmp(path, "Contents/Key") == 0 || strcmp(path, "CommonPrefixes/Prefix") == 0)
        return (current->name = arena_copy(&reader->memory, bytes_of_text(text))) ||
               fail_no_memory(error);
    if (strcmp(path, "Contents/Size") == 0)
        return text_to_u64(bytes_of_text(text), &current->info.size) ||
               fail(error, "a Size is not a number");
    if (strcmp(path, "Contents/LastModified") == 0)
        return s3_parse_time(text, &current->info.modified) ||
               fail(error, "a LastModified is not a time");
    if (strcmp(path, "Contents") == 0 || strcmp(path, "CommonPrefixes") == 0)
        return finish_entry(reader, strcmp(path, "Contents") != 0, error);
    if (strcmp(path, "EncodingType") == 0)
        reader->url_encoded = strcmp(text, "url") == 0;
    else if (strcmp(path, "IsTruncated") == 0)
        reader->truncated = strcmp(text, "true") == 0;
    else if (strcmp(path, "NextContinuationToken") == 0)
        buffer_append_text(&reader->page->next_token, text);
    return buffer_check(&reader->page->next_token, error);
}

// As in a form: S3 writes a space as + and a plus as %2B.
static void decode_key(const char *key, Buffer *out) {
    while (*key) {
        size_t length = strcspn(key, "+");
        text_percent_decode((Bytes){(const uint8_t *)key, length}, out);
        key += length;
        if (*key) {
            buffer_append_u8(out, ' ');
            key++;
        }
    }
}

static bool add_entry(const StoreEntry *entry, const char *prefix, StoreRequest *request,
                      Error *error) {
    if (!text_starts_with(entry->name, prefix))
        return fail(error, "it has a key outside the prefix that was asked for");
    request->listing.exists = true;
    Bytes name = bytes_of_text(entry->name + strlen(prefix));
    // Consoles make an empty object whose key ends in a slash to stand for a folder.
    bool is_directory = entry->is_directory || (name.size && name.data[name.size - 1] == '/');
    if (name.size && name.data[name.size - 1] == '/')
        name.size--;
    if (name.size == 0 || (is_directory && request->recursive))
        return true;
    ((char *)name.data)[name.size] = 0;
    return store_listing_add(
        request, &(StoreEntry){(const char *)name.data, is_directory, entry->info}, error);
}

static bool account_for_key(ListingPage *page, const char *key, Error *error) {
    size_t size = strlen(key);
    if (size > LIMIT_S3_KEY_BYTES)
        return fail(error, "a key is over the limit of %zu bytes", LIMIT_S3_KEY_BYTES);
    if (size > LIMIT_S3_LISTING_BYTES - page->key_bytes)
        return fail(error, "its keys are over the limit of %zu bytes", LIMIT_S3_LISTING_BYTES);
    page->key_bytes += size;
    for (size_t i = 0; i <= size; i++)
        page->digest = (page->digest ^ (uint8_t)key[i]) * FNV_PRIME;
    return true;
}

static bool add_entries(PageReader *reader, const char *prefix, StoreRequest *request,
                        Error *error) {
    Buffer decoded = {0};
    const char *previous = "";
    bool ok = true;
    for (size_t i = 0; ok && i < BUFFER_COUNT(&reader->entries, StoreEntry); i++) {
        StoreEntry entry = BUFFER_ITEMS(&reader->entries, StoreEntry)[i];
        if (reader->url_encoded) {
            decoded.size = 0;
            decode_key(entry.name, &decoded);
            entry.name =
                decoded.failed ? NULL : arena_copy(&reader->memory, buffer_bytes(&decoded));
        }
        if (!entry.name)
            ok = fail_no_memory(error);
        else if (reader->url_encoded && strlen(entry.name) != decoded.size)
            continue; // it holds a NUL, so it is none of a table's files
        else
            ok = account_for_key(reader->page, entry.name, error) &&
                 add_entry(&entry, prefix, request, error);
        if (ok && !entry.is_directory) {
            reader->page->sorted &= strcmp(previous, entry.name) <= 0;
            previous = entry.name;
        }
    }
    buffer_free(&decoded);
    return ok;
}

bool s3_parse_listing(Bytes xml, const char *prefix, StoreRequest *request, ListingPage *page,
                      Error *error) {
    buffer_truncate(&page->next_token, 0);
    page->sorted = true;
    page->digest = 0;
    PageReader reader = {.page = page};
    bool ok = walk(xml, "ListBucketResult", visit_page, &reader, error);
    page->unreadable = !ok && error->kind != ERROR_NO_MEMORY;
    ok = ok && add_entries(&reader, prefix, request, error);
    if (ok && reader.truncated && page->next_token.size == 0)
        ok = fail(error, "it is cut short and has no NextContinuationToken");
    if (!reader.truncated)
        buffer_truncate(&page->next_token, 0);
    buffer_free(&reader.entries);
    arena_free(&reader.memory);
    return ok || fail_within(error, "the store's listing");
}

static void copy_printable(char *to, size_t size, const char *text) {
    size_t length = size_min(strlen(text), size - 1);
    memcpy(to, text, length);
    to[length] = 0;
    for (; *to; to++)
        if (*to < ' ' || *to > '~')
            *to = '?';
}

// As in BUCKET.s3.REGION.amazonaws.com or BUCKET.s3-REGION.amazonaws.com.
static void take_region_of_host(const char *host, Complaint *complaint) {
    const char *end = strstr(host, ".amazonaws.com"), *start = end;
    if (!end)
        return;
    while (start > host && start[-1] != '.')
        start--;
    if (text_starts_with(start, "s3-"))
        start += strlen("s3-");
    if (!text_starts_with(start, "s3."))
        copy_printable(complaint->region,
                       size_min(sizeof complaint->region, (size_t)(end - start) + 1), start);
}

static bool visit_complaint(void *context, const char *path, const char *text, Error *error) {
    (void)error;
    Complaint *complaint = context;
    if (strcmp(path, "Code") == 0)
        copy_printable(complaint->code, sizeof complaint->code, text);
    else if (strcmp(path, "Message") == 0)
        copy_printable(complaint->message, sizeof complaint->message, text);
    else if (strcmp(path, "Region") == 0)
        copy_printable(complaint->region, sizeof complaint->region, text);
    else if (strcmp(path, "Endpoint") == 0 && !complaint->region[0])
        take_region_of_host(text, complaint);
    return true;
}

bool s3_parse_complaint(Bytes xml, Complaint *complaint, Error *error) {
    *complaint = (Complaint){0};
    Error cause;
    return walk(xml, "Error", visit_complaint, complaint, &cause) ||
           cause.kind != ERROR_NO_MEMORY || fail_no_memory(error);
}
