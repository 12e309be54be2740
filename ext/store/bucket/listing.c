// Follows the pages of a listing, and stops one that goes in a circle.
#include "store/bucket/listing.h"

#include "util/limits.h"
#include "util/text.h"

#include <stdio.h>
#include <stdlib.h>

static bool ask(HttpTask *task, Exchange *exchange) {
    Listing *listing = (Listing *)task;
    StoreRequest *request = listing->request;
    const Bucket *bucket = listing->bucket;
    const char *key = request->key;
    buffer_truncate(&listing->prefix, 0);
    buffer_printf(&listing->prefix, "%s%s%s", bucket->prefix, key,
                  key[0] && !text_ends_with(key, "/") ? "/" : "");
    const char *prefix = buffer_text(&listing->prefix), *token = buffer_text(&listing->page_token);
    PageQuery query = {prefix ? arena_printf(&exchange->memory, "%s%s", prefix, listing->name_start)
                              : NULL,
                       request->recursive, listing->page_token.size ? token : NULL};
    if (!query.prefix || !token)
        return fail_no_memory(task->error);
    char most[24];
    // One name cannot show that the store sorts.
    snprintf(most, sizeof most, "%zu", size_min(size_max(request->page_entries, 2), 1000));
    if (request->first_page_only && request->page_entries && listing->pages == 0)
        query.most_entries = most;
    bucket->service->ask_for_page(bucket, &query, exchange);
    exchange->body = &request->data;
    exchange->body_limit = LIMIT_REPLY_BYTES;
    return bucket_sign(bucket, &listing->attempts, exchange, task->error);
}

static HttpStep handle_failure(Listing *listing, const Exchange *exchange) {
    bool absent; // which a listing never is
    return bucket_handle_failure(listing->bucket, &listing->attempts, exchange, &absent,
                                 listing->task.error);
}

// The status said success, and the body is an error or was damaged on the way.
static HttpStep answer_unreadable_page(Listing *listing, Exchange *exchange) {
    Bytes body = buffer_bytes(&listing->request->data);
    Complaint complaint;
    if (!complaint_parse(body, &complaint, listing->task.error))
        return HTTP_DONE;
    if (!complaint.code[0])
        return HTTP_RETRIES;
    buffer_append(&exchange->complaint, body.data, body.size);
    return buffer_check(&exchange->complaint, listing->task.error)
               ? handle_failure(listing, exchange)
               : HTTP_DONE;
}

// A listing that goes in a circle comes back to the landmark, which moves on ever more rarely.
static bool repeats_keys(Listing *listing) {
    if (!listing->page.digest)
        return false;
    if (listing->page.digest == listing->landmark)
        return true;
    if (listing->pages >= listing->landmark_until) {
        listing->landmark = listing->page.digest;
        listing->landmark_until = 2 * listing->pages;
    }
    return false;
}

// Moves on to the token of the page that was just read. True if there is another page to ask for.
static bool turn_page(Listing *listing, Error *error) {
    Buffer asked = listing->page_token;
    listing->page_token = listing->page.next_token;
    listing->page.next_token = asked;
    bool more = listing->page_token.size > 0;
    if (repeats_keys(listing) ||
        (more && bytes_equal(buffer_bytes(&asked), buffer_bytes(&listing->page_token))))
        return fail(error, "the store's listing repeats a page");
    if (more && ++listing->pages >= LIMIT_LISTING_PAGES)
        return fail_over_limit(error, "over the listing limit of %zu pages", LIMIT_LISTING_PAGES);
    return more;
}

// Binary names are spread evenly, so the zeros that start the last one tell what part of all names
// a page holds. Each share then takes about one page.
static size_t share_digits_for(Listing *listing) {
    const char *last = buffer_text(&listing->page.last_name);
    size_t zeros = last ? strspn(last, "0") : 0;
    return zeros < 2 ? 0 : size_min(zeros + 1, sizeof listing->name_start - 1);
}

static HttpStep answer(HttpTask *task, Exchange *exchange) {
    Listing *listing = (Listing *)task;
    StoreRequest *request = listing->request;
    ListingPage *page = &listing->page;
    if (exchange->refused_size) {
        fail_over_limit(task->error, "a page of the listing is over the limit of %zu bytes",
                        LIMIT_REPLY_BYTES);
        return HTTP_DONE;
    }
    if (!exchange_succeeded(exchange))
        return handle_failure(listing, exchange);
    bool more = page_parse(buffer_bytes(&request->data), listing->bucket->service->page_format,
                           (const char *)listing->prefix.data, request, page, task->error) &&
                turn_page(listing, task->error);
    bool is_sorted_start =
        more && listing->pages == 1 && page->sorted && page->file_count + page->directory_count > 1;
    request->listing.truncated = is_sorted_start && request->first_page_only;
    if (is_sorted_start && request->binary_names && page->file_count > 1 &&
        !request->first_page_only)
        listing->share_digits = share_digits_for(listing);
    HttpStep step =
        more && !request->listing.truncated && !listing->share_digits ? HTTP_ADVANCES : HTTP_DONE;
    if (page->unreadable)
        step = answer_unreadable_page(listing, exchange);
    buffer_free(&request->data);
    return step;
}

void listing_init(Listing *listing, Bucket *bucket, StoreRequest *request) {
    *listing = (Listing){{ask, answer, .error = &request->error}, bucket, request};
}

static void listing_free(Listing *listing) {
    buffer_free(&listing->prefix);
    buffer_free(&listing->page_token);
    buffer_free(&listing->page.next_token);
    buffer_free(&listing->page.last_name);
}

typedef struct {
    Listing listing;
    StoreRequest request;
} Share;

// The first page has given the files up to its last name. Directories may be left out.
static bool pass_on(void *context, const StoreEntry *entry, Error *error) {
    Listing *whole = context;
    return entry->is_directory ||
           bytes_compare(bytes_of_text(entry->name), buffer_bytes(&whole->page.last_name)) <= 0 ||
           store_listing_add(whole->request, entry, error);
}

static void list_in_shares(Listing *whole) {
    size_t digits = whole->share_digits, count = (size_t)1 << digits;
    Share *shares = calloc(count, sizeof *shares);
    if (!shares) {
        fail_no_memory(whole->task.error);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        Share *share = &shares[i];
        share->request =
            (StoreRequest){STORE_LIST, whole->request->key, .recursive = whole->request->recursive,
                           .visit = pass_on, .visit_context = whole};
        listing_init(&share->listing, whole->bucket, &share->request);
        for (size_t digit = 0; digit < digits; digit++)
            share->listing.name_start[digit] = (i >> (digits - 1 - digit)) & 1 ? '1' : '0';
        share->listing.task.next = i + 1 < count ? &share[1].listing.task : NULL;
    }
    http_run(
        &(HttpBatch){&whole->bucket->http, &shares->listing.task, LIMIT_REQUESTS_AT_ONCE, true});
    for (size_t i = 0; i < count; i++) {
        if (shares[i].request.error.kind != ERROR_NONE && !error_ends_query(whole->task.error))
            *whole->task.error = shares[i].request.error;
        listing_free(&shares[i].listing);
        store_request_free(&shares[i].request);
    }
    free(shares);
}

void listing_finish(Listing *listing) {
    if (listing->share_digits)
        list_in_shares(listing);
    listing_free(listing);
}
