#include "store/s3/exchange.h"

#include "util/limits.h"

#include <fcntl.h>
#include <unistd.h>

#define EMPTY_SHA256 "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define COMPLAINT_BYTES (64 * KIB)
#define LARGE_CONTENT_BYTES (256 * KIB)

enum {
    LONGEST_CONNECT_SECONDS = 10,
    CONSENT_MILLISECONDS = 1000,
    STALLED_BYTES_PER_SECOND = 100,
};

#define SET(option, value) (libcurl.easy_setopt(exchange->handle, option, value) == CURLE_OK)

static size_t on_body(char *data, size_t unit, size_t count, void *context) {
    Exchange *exchange = context;
    size_t size = unit * count;
    exchange->received += size;
    libcurl.easy_getinfo(exchange->handle, CURLINFO_RESPONSE_CODE, &exchange->status);
    Buffer *into = exchange->body;
    if (exchange->status / 100 != 2 || !into) {
        into = &exchange->complaint;
        if (exchange->received > COMPLAINT_BYTES)
            return 0;
    } else {
        curl_off_t announced = -1;
        libcurl.easy_getinfo(exchange->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
        uint64_t least = size_max(announced > 0 ? (size_t)announced : 0, exchange->received);
        if (least > exchange->body_limit) {
            exchange->refused_size = least;
            return 0;
        }
    }
    buffer_append(into, data, size);
    return into->failed ? 0 : size;
}

static size_t on_content_wanted(char *into, size_t unit, size_t count, void *context) {
    Exchange *exchange = context;
    size_t room = unit * count, filled = 0;
    while (filled < room && exchange->part < rope_part_count(exchange->content)) {
        Bytes part = rope_part(exchange->content, exchange->part);
        size_t size = size_min(room - filled, part.size - exchange->part_offset);
        if (size)
            memcpy(into + filled, part.data + exchange->part_offset, size);
        filled += size;
        exchange->part_offset += size;
        if (exchange->part_offset == part.size) {
            exchange->part++;
            exchange->part_offset = 0;
        }
    }
    return filled;
}

static int on_rewind(void *context, curl_off_t offset, int origin) {
    Exchange *exchange = context;
    exchange->part = exchange->part_offset = 0;
    return offset == 0 && origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_FAIL;
}

static int on_sending(void *context, char *peer, char *local, int peer_port, int local_port) {
    (void)peer, (void)local, (void)peer_port, (void)local_port;
    ((Exchange *)context)->times_sent++;
    return CURL_PREREQFUNC_OK;
}

static int on_socket(void *context, curl_socket_t socket, curlsocktype purpose) {
    (void)context, (void)purpose;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    return CURL_SOCKOPT_OK;
}

static bool add_header(Exchange *exchange, const char *name, const char *value) {
    Buffer line = {0};
    buffer_printf(&line, "%s: %s", name, value);
    const char *text = buffer_text(&line);
    struct curl_slist *longer = text ? libcurl.slist_append(exchange->headers, text) : NULL;
    buffer_free(&line);
    if (longer)
        exchange->headers = longer;
    return longer != NULL;
}

static bool set_transport(Exchange *exchange, const S3Settings *settings) {
    long seconds = settings->timeout_seconds;
    return SET(CURLOPT_NOSIGNAL, 1L) && SET(CURLOPT_PATH_AS_IS, 1L) &&
           SET(CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           SET(CURLOPT_USERAGENT, "sqlite-lance/" LANCE_SQLITE_VERSION) &&
           SET(CURLOPT_CONNECTTIMEOUT,
               seconds < LONGEST_CONNECT_SECONDS ? seconds : LONGEST_CONNECT_SECONDS) &&
           SET(CURLOPT_LOW_SPEED_LIMIT, (long)STALLED_BYTES_PER_SECOND) &&
           SET(CURLOPT_LOW_SPEED_TIME, seconds) &&
           // Otherwise an interrupt would wait for a name lookup to end.
           SET(CURLOPT_QUICK_EXIT, 1L) && SET(CURLOPT_ERRORBUFFER, exchange->detail) &&
           SET(CURLOPT_SOCKOPTFUNCTION, on_socket) && SET(CURLOPT_PREREQFUNCTION, on_sending) &&
           SET(CURLOPT_PREREQDATA, exchange) && SET(CURLOPT_WRITEFUNCTION, on_body) &&
           SET(CURLOPT_WRITEDATA, exchange);
}

// A chosen bundle replaces the system's trust. The directory of certificates also goes when the
// system has a bundle, since with a directory libcurl parses the bundle for each connection.
static bool set_trust(Exchange *exchange, const S3Settings *settings) {
    const char *usual = libcurl.version_info(CURLVERSION_NOW)->cainfo;
    if (settings->ca_bundle || (usual && settings->scheme[4] == 's' && access(usual, R_OK) == 0))
        libcurl.easy_setopt(exchange->handle, CURLOPT_CAPATH, NULL);
    return !settings->ca_bundle || SET(CURLOPT_CAINFO, settings->ca_bundle);
}

// The PUT is a renamed POST, because libcurl makes each upload wait for "100 Continue", and 7.88
// signs the empty header that would turn this off.
static bool set_content(Exchange *exchange) {
    size_t size = exchange->content->size;
    return SET(CURLOPT_POST, 1L) && SET(CURLOPT_CUSTOMREQUEST, "PUT") &&
           SET(CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size) &&
           SET(CURLOPT_EXPECT_100_TIMEOUT_MS,
               exchange->waits_for_consent ? (long)CONSENT_MILLISECONDS : 0L) &&
           (size < LARGE_CONTENT_BYTES ||
            SET(CURLOPT_UPLOAD_BUFFERSIZE, (long)LARGE_CONTENT_BYTES)) &&
           SET(CURLOPT_READFUNCTION, on_content_wanted) && SET(CURLOPT_READDATA, exchange) &&
           SET(CURLOPT_SEEKFUNCTION, on_rewind) && SET(CURLOPT_SEEKDATA, exchange) &&
           add_header(exchange, "Content-Type", "application/octet-stream") &&
           (!exchange->conditional || add_header(exchange, "If-None-Match", "*")) &&
           (!exchange->token || add_header(exchange, TOKEN_HEADER, exchange->token));
}

static bool set_signature(Exchange *exchange, const Bucket *bucket) {
    const Credentials *credentials = &bucket->settings.credentials;
    if (!credentials->access_key)
        return true;
    char scope[REGION_SIZE + 16];
    snprintf(scope, sizeof scope, "aws:amz:%s:s3", exchange->region);
    return SET(CURLOPT_AWS_SIGV4, scope) && SET(CURLOPT_USERNAME, credentials->access_key) &&
           SET(CURLOPT_PASSWORD, credentials->secret_key) &&
           add_header(exchange, "x-amz-content-sha256",
                      exchange->content ? "UNSIGNED-PAYLOAD" : EMPTY_SHA256) &&
           (!credentials->session_token ||
            add_header(exchange, "x-amz-security-token", credentials->session_token));
}

bool exchange_prepare(Exchange *exchange, const Bucket *bucket, Error *error) {
    const char *url = buffer_text(&exchange->url);
    if (!url || !(exchange->handle = libcurl.easy_init()))
        return fail_no_memory(error);
    snprintf(exchange->region, sizeof exchange->region, "%s", bucket_region(bucket));
    if (exchange->body)
        buffer_truncate(exchange->body, 0);
    bool ok =
        SET(CURLOPT_URL, url) && set_transport(exchange, &bucket->settings) &&
        set_trust(exchange, &bucket->settings) &&
        (exchange->content ? set_content(exchange) : SET(CURLOPT_NOBODY, (long)exchange->head)) &&
        (!exchange->deletes || SET(CURLOPT_CUSTOMREQUEST, "DELETE")) &&
        (!exchange->range[0] || SET(CURLOPT_RANGE, exchange->range)) &&
        set_signature(exchange, bucket) && SET(CURLOPT_HTTPHEADER, exchange->headers);
    return ok || fail_no_memory(error);
}

// 400 says nothing without its body: it may be a time-out or an expired token.
static bool refusal_arrived(const Exchange *exchange) {
    return exchange->status >= 300 && (exchange->status != 400 || exchange->complaint.size > 0);
}

void exchange_finish(Exchange *exchange, CURLcode result) {
    libcurl.easy_getinfo(exchange->handle, CURLINFO_RESPONSE_CODE, &exchange->status);
    bool cut_off_by_us = result == CURLE_WRITE_ERROR && !exchange->refused_size;
    // A store that refuses an upload may hang up on the rest of it.
    bool upload_refused = exchange->content && refusal_arrived(exchange);
    if (exchange->complaint.failed || (exchange->body && exchange->body->failed))
        result = CURLE_OUT_OF_MEMORY;
    else if (cut_off_by_us || upload_refused)
        result = CURLE_OK;
    exchange->result = result;
}

void exchange_free(Exchange *exchange) {
    libcurl.easy_cleanup(exchange->handle);
    libcurl.slist_free_all(exchange->headers);
    buffer_free(&exchange->url);
    buffer_free(&exchange->complaint);
    *exchange = (Exchange){0};
}

const char *exchange_header(const Exchange *exchange, const char *name) {
    struct curl_header *header;
    return libcurl.easy_header(exchange->handle, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : NULL;
}
