// Describes the exchanges of a job, and checks what they bring.
#include "store/bucket/job.h"

#include "store/bucket/page.h"
#include "util/hash.h"
#include "util/random.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    NAME_PAUSE_MILLISECONDS = 1000 // Google and R2 take one write a second to a name
};

// A store that cannot count from the end is asked for the start, which for a small object is all.
static void ask_for_bytes(const Job *job, Exchange *exchange) {
    StoreRequest *request = job->request;
    exchange->body = &request->data;
    exchange->body_limit = request->length ? request->length : request->limit;
    // Servers read these numbers as signed.
    uint64_t length = size_min(request->length, INT64_MAX / 2);
    uint64_t first = size_min(request->from_end ? job->tail_at : request->offset, INT64_MAX / 2);
    if (length && request->from_end && job->bucket->service->reads_from_end)
        snprintf(exchange->range, sizeof exchange->range, "-%" PRIu64, length);
    else if (length)
        snprintf(exchange->range, sizeof exchange->range, "%" PRIu64 "-%" PRIu64, first,
                 first + length - 1);
}

static void ask_about_object(const Job *job, Exchange *exchange) {
    StoreOperation operation = job->request->operation;
    if (operation == STORE_DELETE || job->is_directory)
        exchange->method = "DELETE";
    else if (job->needs_head || operation == STORE_DELETE_DIRECTORY)
        exchange->method = "HEAD";
    else if (operation == STORE_READ)
        ask_for_bytes(job, exchange);
    else // A GET of one byte tells what a HEAD does, and when it fails, its body tells why.
        snprintf(exchange->range, sizeof exchange->range, "0-0");
    job->bucket->service->ask_about_object(job->bucket, job->request->key, exchange);
}

// Two claimers write the same bytes, so only a mark can tell whose object it is.
static bool make_token(Job *job, Error *error) {
    uint64_t random[2];
    if (job->token[0])
        return true;
    if (!random_fill(random, sizeof random, error))
        return false;
    snprintf(job->token, sizeof job->token, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    return true;
}

static bool ask_to_upload(Job *job, Exchange *exchange, Error *error) {
    const StoreRequest *request = job->request;
    const Service *service = job->bucket->service;
    if (request->content->size > service->largest_upload)
        return fail_over_limit(error,
                               "its %zu bytes are over the limit of %" PRIu64 " for one %s upload",
                               request->content->size, service->largest_upload, service->title);
    Upload upload = {request->key, request->content, request->operation == STORE_CREATE};
    if (upload.conditional || job->probing)
        upload.token = job->token;
    return (!upload.token || make_token(job, error)) &&
           service->ask_to_upload(job->bucket, &upload, exchange, error);
}

static bool ask(HttpTask *task, Exchange *exchange) {
    Job *job = (Job *)task;
    StoreOperation operation = job->request->operation;
    bool uploads = operation == STORE_WRITE || operation == STORE_REPLACE ||
                   (operation == STORE_CREATE && !job->asking_owner);
    if (!uploads)
        ask_about_object(job, exchange);
    return (!uploads || ask_to_upload(job, exchange, task->error)) &&
           bucket_sign(job->bucket, &job->attempts, exchange, task->error);
}

static HttpStep answer_absent(Job *job) {
    Error *error = job->task.error;
    StoreOperation operation = job->request->operation;
    if (operation == STORE_READ || operation == STORE_STAT)
        error->kind = ERROR_ABSENT;
    if (operation == STORE_DELETE || operation == STORE_DELETE_DIRECTORY)
        error->kind = ERROR_NONE;
    if (!job->asking_owner)
        return HTTP_DONE;
    // The lost upload may yet land, so maybe_done stays. If it does, the next one is refused.
    job->asking_owner = job->needs_head = false;
    fail(error, job->refused ? "the store says both that it exists and that it does not"
                             : "the connection was lost during the upload");
    return HTTP_RETRIES;
}

static HttpStep handle_failure(Job *job, const Exchange *exchange) {
    bool absent;
    HttpStep step =
        bucket_handle_failure(job->bucket, &job->attempts, exchange, &absent, job->task.error);
    if (absent)
        return answer_absent(job);
    job->crowded = exchange->status == 429 && exchange->content;
    bool shares_name = job->probing || job->request->operation == STORE_REPLACE;
    job->task.extra_pause = job->crowded && shares_name ? NAME_PAUSE_MILLISECONDS : 0;
    bool gives_up = job->request->optional || (job->yields && job->crowded);
    return step == HTTP_RETRIES && gives_up ? HTTP_DONE : step;
}

static bool number_before(const char *text, char end, uint64_t *number) {
    const char *stop = strchr(text, end);
    return stop && text_to_u64((Bytes){(const uint8_t *)text, (size_t)(stop - text)}, number);
}

// Finds the object's size and time, and where in it the body starts.
static bool read_info(const Exchange *exchange, StoreInfo *info, uint64_t *start, Error *error) {
    const char *text = exchange_header(exchange, "Last-Modified");
    if (!http_time_parse(text, &info->modified))
        info->modified = (Instant){0};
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

static const char *token_in(const Job *job, const Exchange *exchange) {
    const char *token = exchange_header(exchange, job->bucket->service->token_header);
    return token ? token : "";
}

// A gateway that compresses a reply makes its ETag weak. The token tells apart two uploads of ours
// with the same bytes.
static uint64_t mark_of(const Job *job, const Exchange *exchange) {
    const char *etag = exchange_header(exchange, "ETag");
    if (!etag)
        return 0;
    uint64_t mark =
        key_hash(0, bytes_of_text(text_starts_with(etag, "W/") ? etag + strlen("W/") : etag));
    return key_hash(mark, bytes_of_text(token_in(job, exchange)));
}

static bool missed_the_end(const Job *job) {
    const StoreRequest *request = job->request;
    return request->from_end && request->length && request->info.size > request->length &&
           !job->bucket->service->reads_from_end && job->tail_at == 0;
}

static HttpStep answer_read(Job *job, const Exchange *exchange) {
    StoreRequest *request = job->request;
    Error *error = &request->error;
    uint64_t start;
    if (exchange->refused_size) {
        request->info.size = exchange->refused_size;
        if (store_check_size(request, exchange->refused_size, error))
            fail(error, "the store sent more bytes than were asked for");
    } else if (!exchange_succeeded(exchange)) {
        return handle_failure(job, exchange);
    } else if (job->probing) {
        buffer_truncate(&request->data, 0);
        buffer_append_text(&request->data, token_in(job, exchange));
        if (request->data.failed)
            fail_no_memory(error);
    } else if (read_info(exchange, &request->info, &start, error)) {
        request->info.mark = mark_of(job, exchange);
        if (request->operation != STORE_READ)
            return HTTP_DONE;
        if (missed_the_end(job)) {
            job->tail_at = request->info.size - request->length;
            return HTTP_ADVANCES;
        }
        if (job->needs_head)
            buffer_truncate(&request->data, 0);
        check_bytes(request, start, error);
    }
    return HTTP_DONE;
}

static HttpStep decide_owner(Job *job, bool ours) {
    job->request->was_in_doubt = job->request->maybe_done;
    job->request->maybe_done = false;
    if (!ours)
        fail_as(job->task.error, ERROR_TAKEN, "already exists");
    return HTTP_DONE;
}

static bool means_taken(const Job *job, const Exchange *exchange) {
    const Service *service = job->bucket->service;
    return exchange->status == 412 || (service->means_taken && service->means_taken(exchange));
}

// Even a first refusal may be the answer to our own upload, which a gateway on the way sent twice.
static HttpStep answer_create(Job *job, const Exchange *exchange) {
    if (exchange_succeeded(exchange))
        return decide_owner(job,
                            !job->asking_owner || strcmp(token_in(job, exchange), job->token) == 0);
    if (job->asking_owner)
        return handle_failure(job, exchange);
    job->refused = means_taken(job, exchange);
    if (job->refused && job->probing)
        return decide_owner(job, false);
    if (exchange->status == 501) {
        fail(job->task.error,
             "the store does not implement %s (HTTP 501), so it cannot keep two writers apart",
             job->bucket->service->condition);
        return HTTP_DONE;
    }
    bool turned_away = exchange->status >= 300 && exchange->status < 500 && !job->refused;
    job->request->maybe_done |= exchange->times_sent > (turned_away ? 1U : 0U);
    bool reply_lost = exchange->result != CURLE_OK && exchange->times_sent > 0;
    job->attempts.upload_broke |= reply_lost;
    job->asking_owner = job->refused || (reply_lost && !job->probing);
    return job->asking_owner ? HTTP_CONTINUES : handle_failure(job, exchange);
}

// The name may as well be that of an object, which must stay.
static HttpStep answer_directory(Job *job, const Exchange *exchange) {
    if (job->is_directory && exchange->status == 409) {
        fail_as(job->task.error, ERROR_TAKEN, "the directory is not empty");
        return HTTP_DONE;
    }
    if (!exchange_succeeded(exchange))
        return handle_failure(job, exchange);
    if (job->is_directory)
        return HTTP_DONE;
    job->is_directory = job->bucket->service->shows_directory(exchange);
    return job->is_directory ? HTTP_ADVANCES : HTTP_DONE;
}

static HttpStep answer(HttpTask *task, Exchange *exchange) {
    Job *job = (Job *)task;
    if (exchange->status == 416 && exchange->range[0]) {
        job->needs_head = true;
        return HTTP_CONTINUES;
    }
    switch (job->request->operation) {
    case STORE_READ:
    case STORE_STAT:
        return answer_read(job, exchange);
    case STORE_CREATE:
        return answer_create(job, exchange);
    case STORE_DELETE_DIRECTORY:
        return answer_directory(job, exchange);
    default:
        return exchange_succeeded(exchange) ? HTTP_DONE : handle_failure(job, exchange);
    }
}

static void abandon(HttpTask *task, const Exchange *exchange) {
    StoreRequest *request = ((Job *)task)->request;
    request->maybe_done |=
        request->operation == STORE_CREATE && exchange->content && exchange->times_sent > 0;
}

void job_init(Job *job, Bucket *bucket, StoreRequest *request) {
    *job = (Job){{ask, answer, abandon, &request->error}, bucket, request};
}
