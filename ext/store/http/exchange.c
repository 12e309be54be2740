// Sets up libcurl for one exchange, and takes in what it reports.
#include "store/http/exchange.h"

#include "store/http/encoding.h"
#include "util/limits.h"
#include "util/text.h"

#include <fcntl.h>
#include <unistd.h>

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
    return rope_read(&exchange->unsent, unit * count, (uint8_t *)into);
}

static int on_rewind(void *context, curl_off_t offset, int origin) {
    Exchange *exchange = context;
    exchange->unsent = (RopeReader){exchange->content};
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

void exchange_add_header(Exchange *exchange, const char *name, const char *value) {
    if (!value)
        return;
    Header header = {name, arena_copy(&exchange->memory, bytes_of_text(value))};
    if (!header.value || !VECTOR_APPEND(&exchange->headers, header)) {
        exchange->lacks_memory = true;
        return;
    }
    Header *at = exchange->headers.items + exchange->headers.count - 1;
    for (; at > exchange->headers.items && strcmp(at[-1].name, name) > 0; at--)
        *at = at[-1];
    *at = header;
}

void exchange_add_base64_header(Exchange *exchange, const char *name, Bytes value) {
    Buffer text = {0};
    encode_base64(&text, value);
    exchange_add_header(exchange, name, buffer_text(&text));
    exchange->lacks_memory |= text.failed;
    buffer_free(&text);
}

void exchange_add_bearer(Exchange *exchange, const char *token) {
    const char *value = token ? arena_printf(&exchange->memory, "Bearer %s", token) : NULL;
    exchange->lacks_memory |= token && !value;
    exchange_add_header(exchange, "authorization", value);
}

const char *exchange_sent_header(const Exchange *exchange, const char *name) {
    for (size_t i = 0; i < exchange->headers.count; i++)
        if (strcmp(exchange->headers.items[i].name, name) == 0)
            return exchange->headers.items[i].value;
    return "";
}

// libcurl leaves out a header of its own when it is given one without a value.
static bool add_line(Exchange *exchange, const char *name, const char *value) {
    const char *line = arena_printf(&exchange->memory, "%s: %s", name, value);
    struct curl_slist *longer = line ? libcurl.slist_append(exchange->header_lines, line) : NULL;
    if (longer)
        exchange->header_lines = longer;
    return longer != NULL;
}

static bool set_headers(Exchange *exchange, Error *error) {
    for (size_t i = 0; i < exchange->headers.count; i++) {
        const Header *header = &exchange->headers.items[i];
        if (!fits_in_header(header->value))
            return fail(
                error,
                "the value for the header %s holds a line break or another control character",
                header->name);
        if (!add_line(exchange, header->name, header->value))
            return fail_no_memory(error);
    }
    return SET(CURLOPT_HTTPHEADER, exchange->header_lines) || fail_no_memory(error);
}

static bool set_transport(Exchange *exchange, const HttpOptions *options) {
    long seconds = options->timeout_seconds;
    return SET(CURLOPT_NOSIGNAL, 1L) && SET(CURLOPT_PATH_AS_IS, 1L) &&
           SET(CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           SET(CURLOPT_USERAGENT, "sqlite-lance/" LANCE_SQLITE_VERSION) &&
           SET(CURLOPT_CONNECTTIMEOUT,
               seconds < LONGEST_CONNECT_SECONDS ? seconds : LONGEST_CONNECT_SECONDS) &&
           SET(CURLOPT_LOW_SPEED_LIMIT, (long)STALLED_BYTES_PER_SECOND) &&
           SET(CURLOPT_LOW_SPEED_TIME, seconds) &&
           (!options->proxy || SET(CURLOPT_PROXY, options->proxy)) &&
           (!options->proxy_excludes || SET(CURLOPT_NOPROXY, options->proxy_excludes)) &&
           SET(CURLOPT_ERRORBUFFER, exchange->detail) && SET(CURLOPT_SOCKOPTFUNCTION, on_socket) &&
           SET(CURLOPT_PREREQFUNCTION, on_sending) && SET(CURLOPT_PREREQDATA, exchange) &&
           SET(CURLOPT_WRITEFUNCTION, on_body) && SET(CURLOPT_WRITEDATA, exchange);
}

// A chosen bundle replaces the system's trust. The directory of certificates also goes when the
// system has a bundle, since with a directory libcurl parses the bundle for each connection.
static bool set_trust(Exchange *exchange, const HttpOptions *options) {
    const char *usual = libcurl.version_info(CURLVERSION_NOW)->cainfo;
    if (options->ca_bundle || (usual && exchange->url.data[4] == 's' && access(usual, R_OK) == 0))
        libcurl.easy_setopt(exchange->handle, CURLOPT_CAPATH, NULL);
    return !options->ca_bundle || SET(CURLOPT_CAINFO, options->ca_bundle);
}

static bool set_content(Exchange *exchange) {
    size_t size = exchange->content->size;
    exchange->unsent = (RopeReader){exchange->content};
    bool waits = exchange->waits_for_consent && size >= LARGE_CONTENT_BYTES;
    return SET(CURLOPT_UPLOAD, 1L) && SET(CURLOPT_INFILESIZE_LARGE, (curl_off_t)size) &&
           add_line(exchange, "Expect", waits ? "100-continue" : "") &&
           SET(CURLOPT_EXPECT_100_TIMEOUT_MS, (long)CONSENT_MILLISECONDS) &&
           (size < LARGE_CONTENT_BYTES ||
            SET(CURLOPT_UPLOAD_BUFFERSIZE, (long)LARGE_CONTENT_BYTES)) &&
           SET(CURLOPT_READFUNCTION, on_content_wanted) && SET(CURLOPT_READDATA, exchange) &&
           SET(CURLOPT_SEEKFUNCTION, on_rewind) && SET(CURLOPT_SEEKDATA, exchange);
}

bool exchange_prepare(Exchange *exchange, const HttpOptions *options, Error *error) {
    const char *url = buffer_text(&exchange->url);
    if (!url || exchange->lacks_memory || !rope_check(&exchange->own_content, error) ||
        !(exchange->handle = libcurl.easy_init()))
        return fail_no_memory(error);
    if (exchange->body)
        buffer_truncate(exchange->body, 0);
    bool ok = SET(CURLOPT_URL, url) && set_transport(exchange, options) &&
              set_trust(exchange, options) && (!exchange->content || set_content(exchange)) &&
              (exchange_is_head(exchange) ? SET(CURLOPT_NOBODY, 1L)
                                          : SET(CURLOPT_CUSTOMREQUEST, exchange->method)) &&
              (!exchange->range[0] || SET(CURLOPT_RANGE, exchange->range));
    return ok ? set_headers(exchange, error) : fail_no_memory(error);
}

// 400 says nothing without its body: it may be a time-out or an expired token.
static bool refusal_arrived(const Exchange *exchange) {
    return exchange->status >= 300 && (exchange->status != 400 || exchange->complaint.size > 0);
}

void exchange_finish(Exchange *exchange, CURLcode result) {
    libcurl.easy_getinfo(exchange->handle, CURLINFO_RESPONSE_CODE, &exchange->status);
    bool cut_off_by_us = result == CURLE_WRITE_ERROR && !exchange->refused_size;
    // A server that refuses an upload may hang up on the rest of it.
    bool upload_refused = exchange->content && refusal_arrived(exchange);
    if (exchange->complaint.failed || (exchange->body && exchange->body->failed))
        result = CURLE_OUT_OF_MEMORY;
    else if (cut_off_by_us || upload_refused)
        result = CURLE_OK;
    exchange->result = result;
}

void exchange_free(Exchange *exchange) {
    libcurl.easy_cleanup(exchange->handle);
    libcurl.slist_free_all(exchange->header_lines);
    VECTOR_FREE(&exchange->headers);
    rope_free(&exchange->own_content);
    arena_free(&exchange->memory);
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

static bool is_transient(CURLcode result) {
    switch (result) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SEND_ERROR:
    case CURLE_SEND_FAIL_REWIND:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_WEIRD_SERVER_REPLY:
        return true;
    default:
        return false;
    }
}

// libcurl quotes a proxy's URL that it cannot parse, or takes part of a password for the host.
static bool may_show_proxy(CURLcode result, const char *detail) {
    return result == CURLE_COULDNT_RESOLVE_PROXY || strchr(detail, '@') ||
           (strstr(detail, "proxy") && strchr(detail, '\'') && !strstr(detail, "certificate"));
}

bool exchange_explain_transport(const Exchange *exchange, const HttpOptions *options,
                                Error *error) {
    CURLcode result = exchange->result;
    const char *detail = exchange->detail[0] ? exchange->detail : libcurl.easy_strerror(result);
    if (may_show_proxy(result, detail))
        detail =
            "cannot use the proxy in https_proxy, http_proxy, all_proxy or PROXY_URL; check its "
            "scheme and host, and percent-encode its password";
    if (result == CURLE_OUT_OF_MEMORY)
        fail_no_memory(error);
    else if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        fail(error, "cannot verify the endpoint's certificate (see %s): %s",
             options->trust_variable, detail);
    else if (result == CURLE_OPERATION_TIMEDOUT)
        fail(error, "the endpoint timed out: %s", detail);
    else
        fail(error, "%s: %s",
             exchange->times_sent ? "the connection was lost" : "cannot reach the endpoint",
             detail);
    return is_transient(result);
}
