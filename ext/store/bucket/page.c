// Reads the entries of a page, and checks them before any is passed on.
#include "store/bucket/page.h"

#include "store/http/xml.h"
#include "util/hash.h"
#include "util/limits.h"
#include "util/text.h"
#include "util/time_text.h"

const PageFormat LIST_OBJECTS_FORMAT = {.root = "ListBucketResult",
                                        .file = "Contents",
                                        .file_name = "Contents/Key",
                                        .size = "Contents/Size",
                                        .modified = "Contents/LastModified",
                                        .directory = "CommonPrefixes",
                                        .directory_name = "CommonPrefixes/Prefix",
                                        .next_token = "NextContinuationToken",
                                        .is_truncated = "IsTruncated",
                                        .encoding = "EncodingType"};

typedef struct {
    char *key;
    bool is_directory;
    StoreInfo info;
} PageEntry;

// Keys are kept as they come, since the page may say only at its end how they are encoded.
typedef struct {
    const PageFormat *format;
    ListingPage *page;
    VECTOR(PageEntry) entries;
    PageEntry current;
    Arena memory;
    bool url_encoded, truncated;
} PageReader;

bool http_time_parse(const char *text, Instant *instant) {
    time_t seconds = text ? libcurl.getdate(text, NULL) : -1;
    *instant = (Instant){seconds > 0 ? seconds : 0};
    return seconds >= 0;
}

static bool finish_entry(PageReader *reader, bool is_directory, Error *error) {
    PageEntry entry = reader->current;
    entry.is_directory |= is_directory;
    reader->current = (PageEntry){0};
    if (!entry.key)
        return fail(error, "an entry has no key");
    return VECTOR_APPEND(&reader->entries, entry) || fail_no_memory(error);
}

static bool visit_element(void *context, const char *path, const char *text, Error *error) {
    PageReader *reader = context;
    const PageFormat *format = reader->format;
    PageEntry *current = &reader->current;
    if (same_text(path, format->file_name) || same_text(path, format->directory_name))
        return (current->key = arena_copy(&reader->memory, bytes_of_text(text))) ||
               fail_no_memory(error);
    if (same_text(path, format->size))
        return text_to_u64(bytes_of_text(text), &current->info.size) ||
               fail(error, "a size is not a number");
    if (same_text(path, format->modified))
        return (is_digit(text[0]) ? instant_parse : http_time_parse)(text,
                                                                     &current->info.modified) ||
               fail(error, "a time of modification is not a time");
    if (same_text(path, format->file) || same_text(path, format->directory))
        return finish_entry(reader, same_text(path, format->directory), error);
    if (same_text(path, format->file_kind))
        current->is_directory = strcmp(text, "directory") == 0;
    else if (same_text(path, format->encoding))
        reader->url_encoded = strcmp(text, "url") == 0;
    else if (same_text(path, format->is_truncated))
        reader->truncated = strcmp(text, "true") == 0;
    else if (same_text(path, format->next_token))
        buffer_append_text(&reader->page->next_token, text);
    return buffer_check(&reader->page->next_token, error);
}

// As in a form: S3 writes a space as + and a plus as %2B. A key that holds a NUL is none of a
// table's files, and is dropped.
static bool decode_key(PageEntry *entry, Buffer *scratch, Error *error) {
    for (char *plus = entry->key; (plus = strchr(plus, '+'));)
        *plus = ' ';
    buffer_truncate(scratch, 0);
    text_percent_decode(bytes_of_text(entry->key), scratch);
    const char *decoded = buffer_text(scratch);
    if (!decoded)
        return fail_no_memory(error);
    if (strlen(decoded) == scratch->size)
        memcpy(entry->key, decoded, scratch->size + 1);
    else
        entry->key = NULL;
    return true;
}

static bool account_for_key(ListingPage *page, const char *key, Error *error) {
    size_t size = strlen(key);
    if (size > LIMIT_OBJECT_KEY_BYTES)
        return fail_over_limit(error, "a key is over the limit of %zu bytes",
                               LIMIT_OBJECT_KEY_BYTES);
    if (size > LIMIT_LISTING_BYTES - page->key_bytes)
        return fail_over_limit(error, "its keys are over the limit of %zu bytes",
                               LIMIT_LISTING_BYTES);
    page->key_bytes += size;
    page->digest = key_hash(page->digest, bytes_of_text(key));
    return true;
}

static bool add_entry(const PageEntry *entry, const char *prefix, StoreRequest *request,
                      ListingPage *page, Error *error) {
    if (!text_starts_with(entry->key, prefix))
        return fail(error, "it has a key outside the prefix that was asked for");
    request->listing.exists = true;
    char *name = entry->key + strlen(prefix);
    // Consoles make an empty object whose key ends in a slash to stand for a folder.
    bool ends_in_slash = text_ends_with(name, "/");
    if (ends_in_slash)
        name[strlen(name) - 1] = 0;
    StoreEntry found = {name, entry->is_directory || ends_in_slash, entry->info};
    if (!name[0] || (found.is_directory && request->recursive))
        return true;
    page->directory_count += found.is_directory;
    if (!found.is_directory) {
        if (page->file_count++)
            page->sorted &= bytes_compare(buffer_bytes(&page->last_name), bytes_of_text(name)) <= 0;
        buffer_truncate(&page->last_name, 0);
        buffer_append_text(&page->last_name, name);
    }
    return buffer_check(&page->last_name, error) && store_listing_add(request, &found, error);
}

static bool add_entries(PageReader *reader, const char *prefix, StoreRequest *request,
                        Error *error) {
    Buffer scratch = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < reader->entries.count; i++) {
        PageEntry *entry = &reader->entries.items[i];
        ok = (!reader->url_encoded || decode_key(entry, &scratch, error)) &&
             (!entry->key || (account_for_key(reader->page, entry->key, error) &&
                              add_entry(entry, prefix, request, reader->page, error)));
    }
    buffer_free(&scratch);
    return ok;
}

bool page_parse(Bytes xml, const PageFormat *format, const char *prefix, StoreRequest *request,
                ListingPage *page, Error *error) {
    buffer_truncate(&page->next_token, 0);
    page->sorted = true;
    page->digest = page->file_count = page->directory_count = 0;
    PageReader reader = {format, page};
    bool ok = xml_walk(xml, format->root, visit_element, &reader, error);
    page->unreadable = !ok && error->kind != ERROR_NO_MEMORY;
    ok = ok && add_entries(&reader, prefix, request, error);
    if (ok && reader.truncated && page->next_token.size == 0)
        ok = fail(error, "it is cut short and has no %s", format->next_token);
    if (format->is_truncated && !reader.truncated)
        buffer_truncate(&page->next_token, 0);
    VECTOR_FREE(&reader.entries);
    arena_free(&reader.memory);
    return ok || fail_within(error, "the store's listing");
}
