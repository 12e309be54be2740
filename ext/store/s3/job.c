#include "store/s3/job.h"

#include "util/random.h"
#include "util/text.h"

#include <inttypes.h>

// A GET of one byte tells what a HEAD does, and when it fails, its body tells why.
static void ask_about_object(Job *job) {
    Exchange *exchange = &job->exchange;
    exchange->head = job->needs_head;
    if (!job->needs_head)
        snprintf(exchange->range, sizeof exchange->range, "0-0");
}

static void ask_for_bytes(Job *job) {
    StoreRequest *request = job->request;
    Exchange *exchange = &job->exchange;
    exchange->body = &request->data;
    exchange->body_limit = request->length ? request->length : request->limit;
    // Servers read these numbers as signed.
    uint64_t length = size_min(request->length, INT64_MAX / 2);
    uint64_t first = size_min(request->offset, INT64_MAX / 2);
    if (length && request->from_end)
        snprintf(exchange->range, sizeof exchange->range, "-%" PRIu64, length);
    else if (length)
        snprintf(exchange->range, sizeof exchange->range, "%" PRIu64 "-%" PRIu64, first,
                 first + length - 1);
}

static bool ask_for_page(Job *job, const Bucket *bucket) {
    StoreRequest *request = job->request;
    buffer_truncate(&job->prefix, 0);
    buffer_printf(&job->prefix, "%s%s%s", bucket->prefix, request->key,
                  request->key[0] && !text_ends_with(request->key, "/") ? "/" : "");
    const char *prefix = buffer_text(&job->prefix);
    if (!prefix)
        return fail_no_memory(&request->error);
    bucket_listing_url(bucket, prefix, request->recursive, buffer_bytes(&job->page_token),
                       &job->exchange.url);
    job->exchange.body = &request->data;
    job->exchange.body_limit = LIMIT_S3_PAGE_BYTES;
    return true;
}

static bool ask_to_put(Job *job) {
    StoreRequest *request = job->request;
    if (request->content->size > LIMIT_S3_OBJECT_BYTES)
        return fail(&request->error, "its %zu bytes are over the limit of %zu for one S3 upload",
                    request->content->size, LIMIT_S3_OBJECT_BYTES);
    job->exchange.content = request->content;
    job->exchange.waits_for_consent = job->upload_broke;
    job->exchange.conditional = request->operation == STORE_CREATE;
    if (!job->exchange.conditional && !job->probing)
        return true;
    // Two claimers write the same bytes, so only a mark can tell whose object it is.
    uint64_t random[2];
    if (!job->token[0]) {
        if (!random_fill(random, sizeof random, &request->error))
            return false;
        snprintf(job->token, sizeof job->token, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    }
    job->exchange.token = job->token;
    return true;
}

bool job_ask(Job *job, const Bucket *bucket) {
    StoreOperation operation = job->request->operation;
    if (operation == STORE_LIST)
        return ask_for_page(job, bucket);
    bucket_object_url(bucket, job->request->key, &job->exchange.url);
    if (operation == STORE_STAT || job->needs_head || job->asking_owner)
        ask_about_object(job);
    else if (operation == STORE_READ)
        ask_for_bytes(job);
    else if (operation == STORE_DELETE)
        job->exchange.deletes = true;
    else
        return ask_to_put(job);
    return true;
}

static bool number_before(const char *text, char end, uint64_t *number) {
    const char *stop = strchr(text, end);
    return stop && text_to_u64((Bytes){(const uint8_t *)text, (size_t)(stop - text)}, number);
}

// Finds the object's size and time, and where in it the body starts.
static bool read_info(const Exchange *exchange, StoreInfo *info, uint64_t *start, Error *error) {
    const char *text = exchange_header(exchange, "Last-Modified");
    time_t modified = text ? libcurl.getdate(text, NULL) : 0;
    info->modified.seconds = modified > 0 ? modified : 0;
    *start = 0;
    if (exchange->status == 206) {
        text = exchange_header(exchange, "Content-Range");
        text = text && text_starts_with(text, "bytes ") ? text + strlen("bytes ") : "";
        // The end of the range is passed over: for an empty object MinIO gives it as -1.
        const char *size = strchr(text, '/') ? strchr(text, '/') + 1 : "";
        return (number_before(text, '-', start) && number_before(size, 0, &info->size)) ||
               fail(error, "the store sent no valid Content-Range");
    }
    text = exchange_header(exchange, "Content-Length");
    if (!text && exchange->body)
        info->size = exchange->received;
    else if (!text || !number_before(text, 0, &info->size))
        return fail(error, "the store sent no valid Content-Length");
    return true;
}

static bool check_bytes(const StoreRequest *request, uint64_t start, Error *error) {
    uint64_t size = request->info.size, first = 0, length = size;
    if (request->length) {
        first = request->from_end ? size - size_min(size, request->length)
                                  : size_min(size, request->offset);
        length = size_min(size - first, request->length);
    }
    return (request->data.size == length && (length == 0 || start == first)) ||
           fail(error, "the store sent other bytes than were asked for");
}

static void give_token(Job *job) {
    const char *token = exchange_header(&job->exchange, TOKEN_HEADER);
    Buffer *data = &job->request->data;
    buffer_truncate(data, 0);
    buffer_append_text(data, token ? token : "");
    if (data->failed)
        fail_no_memory(&job->request->error);
}

static JobState answer_read(Job *job) {
    StoreRequest *request = job->request;
    const Exchange *exchange = &job->exchange;
    Error *error = &request->error;
    uint64_t start;
    if (exchange->refused_size) {
        if (store_check_size(request, exchange->refused_size, error))
            fail(error, "the store sent more bytes than were asked for");
    } else if (!exchange_succeeded(exchange)) {
        return JOB_FAILED;
    } else if (job->probing) {
        give_token(job);
    } else if (read_info(exchange, &request->info, &start, error) &&
               request->operation == STORE_READ) {
        check_bytes(request, start, error);
    }
    return JOB_DONE;
}

// The status said success, and the body is an error or was damaged on the way.
static JobState answer_unreadable_page(Job *job) {
    Bytes body = buffer_bytes(&job->request->data);
    Complaint complaint;
    if (!s3_parse_complaint(body, &complaint, &job->request->error))
        return JOB_DONE;
    if (!complaint.code[0])
        return JOB_RETRIES;
    buffer_append(&job->exchange.complaint, body.data, body.size);
    return buffer_check(&job->exchange.complaint, &job->request->error) ? JOB_FAILED : JOB_DONE;
}

// A listing that goes in a circle comes back to the landmark, which moves on ever more rarely.
static bool repeats_keys(Job *job) {
    if (!job->page.digest)
        return false;
    if (job->page.digest == job->landmark)
        return true;
    if (job->pages >= job->landmark_until) {
        job->landmark = job->page.digest;
        job->landmark_until = 2 * job->pages;
    }
    return false;
}

// Moves on to the token of the page that was just read. True if there is another page to ask for.
static bool turn_page(Job *job, Error *error) {
    Buffer asked = job->page_token;
    job->page_token = job->page.next_token;
    job->page.next_token = asked;
    bool more = job->page_token.size > 0;
    if (repeats_keys(job) ||
        (more && bytes_equal(buffer_bytes(&asked), buffer_bytes(&job->page_token))))
        return fail(error, "the store's listing repeats a page");
    if (more && ++job->pages >= LIMIT_S3_LISTING_PAGES)
        return fail(error, "over the listing limit of %zu pages", LIMIT_S3_LISTING_PAGES);
    return more;
}

static JobState answer_page(Job *job) {
    StoreRequest *request = job->request;
    Error *error = &request->error;
    if (job->exchange.refused_size) {
        fail(error, "a page of the listing is over the limit of %zu bytes", LIMIT_S3_PAGE_BYTES);
        return JOB_DONE;
    }
    if (!exchange_succeeded(&job->exchange))
        return JOB_FAILED;
    bool more = s3_parse_listing(buffer_bytes(&request->data), (const char *)job->prefix.data,
                                 request, &job->page, error) &&
                turn_page(job, error);
    // One name cannot show that the store sorts.
    request->listing.truncated = more && request->first_page_only && job->pages == 1 &&
                                 job->page.sorted && request->listing.count > 1;
    JobState state = more && !request->listing.truncated ? JOB_CONTINUES : JOB_DONE;
    if (job->page.unreadable)
        state = answer_unreadable_page(job);
    buffer_free(&request->data);
    return state;
}

static JobState settle(Job *job, bool ours) {
    job->request->maybe_done = false;
    if (!ours)
        fail_as(&job->request->error, ERROR_TAKEN, "already exists");
    return JOB_DONE;
}

static JobState answer_owner(Job *job) {
    if (!exchange_succeeded(&job->exchange))
        return JOB_FAILED;
    const char *token = exchange_header(&job->exchange, TOKEN_HEADER);
    return settle(job, token && strcmp(token, job->token) == 0);
}

// Even a first 412 may be the answer to our own PUT, which a gateway on the way sent twice.
static JobState answer_create(Job *job) {
    const Exchange *exchange = &job->exchange;
    if (exchange_succeeded(exchange))
        return settle(job, true);
    job->refused = exchange->status == 412;
    if (job->refused && job->probing)
        return settle(job, false);
    if (exchange->status == 501) {
        fail(&job->request->error, "the store does not implement If-None-Match (HTTP 501), so it "
                                   "cannot keep two writers apart");
        return JOB_DONE;
    }
    bool turned_away = exchange->status >= 300 && exchange->status < 500 && !job->refused;
    job->request->maybe_done |= exchange->times_sent > (turned_away ? 1U : 0U);
    bool reply_lost = exchange->result != CURLE_OK && exchange->times_sent > 0;
    job->asking_owner = job->refused || (reply_lost && !job->probing);
    return job->asking_owner ? JOB_CONTINUES : JOB_FAILED;
}

JobState job_answer(Job *job) {
    job->upload_broke |= job->exchange.content && job->exchange.result != CURLE_OK;
    if (job->exchange.status == 416 && job->exchange.range[0]) {
        job->needs_head = true;
        return JOB_CONTINUES;
    }
    switch (job->request->operation) {
    case STORE_READ:
    case STORE_STAT:
        return answer_read(job);
    case STORE_LIST:
        return answer_page(job);
    case STORE_CREATE:
        return job->asking_owner ? answer_owner(job) : answer_create(job);
    default:
        return exchange_succeeded(&job->exchange) ? JOB_DONE : JOB_FAILED;
    }
}

JobState job_answer_absent(Job *job) {
    Error *error = &job->request->error;
    if (job->request->operation == STORE_READ || job->request->operation == STORE_STAT)
        error->kind = ERROR_ABSENT;
    if (job->request->operation == STORE_DELETE)
        error->kind = ERROR_NONE;
    if (!job->asking_owner)
        return JOB_DONE;
    // The lost PUT may yet land, so maybe_done stays. If it does, the next one gets 412.
    job->asking_owner = job->needs_head = false;
    fail(error, job->refused ? "the store says both that it exists and that it does not"
                             : "the connection was lost during the upload");
    return JOB_RETRIES;
}

void job_abandon(Job *job) {
    job->request->maybe_done |= job->exchange.conditional && job->exchange.times_sent > 0;
}

void job_free(Job *job) {
    exchange_free(&job->exchange);
    buffer_free(&job->prefix);
    buffer_free(&job->page_token);
    buffer_free(&job->page.next_token);
    *job = (Job){0};
}
