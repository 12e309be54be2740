#include "store/s3/failure.h"

#include "util/text.h"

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

static FailureKind explain_transport(const Exchange *exchange, Error *error) {
    CURLcode result = exchange->result;
    const char *detail = exchange->detail[0] ? exchange->detail : libcurl.easy_strerror(result);
    if (may_show_proxy(result, detail))
        detail = "cannot use the proxy in https_proxy, http_proxy or all_proxy; check its scheme "
                 "and host, and percent-encode its password";
    if (result == CURLE_OUT_OF_MEMORY)
        fail_no_memory(error);
    else if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        fail(error, "cannot verify the endpoint's certificate (see AWS_CA_BUNDLE): %s", detail);
    else if (result == CURLE_OPERATION_TIMEDOUT)
        fail(error, "the endpoint timed out: %s", detail);
    else
        fail(error, "%s: %s",
             exchange->times_sent ? "the connection was lost" : "cannot reach the endpoint",
             detail);
    return is_transient(result) ? FAILURE_TRANSIENT : FAILURE_FINAL;
}

static bool has_code(const Complaint *complaint, const char *code) {
    return strcmp(complaint->code, code) == 0;
}

// The start is enough to go by, since the message may have been cut in the middle of the secret.
static bool shows(const char *message, const char *secret) {
    char start[13];
    return secret && snprintf(start, sizeof start, "%s", secret) > 0 && strstr(message, start);
}

static const char *denial(const Bucket *bucket) {
    if (bucket->settings.credentials.access_key)
        return "access denied";
    return bucket->settings.unsigned_by_choice
               ? "access denied to an unsigned request (AWS_SKIP_SIGNATURE is set)"
               : "access denied, and no credentials were found in the environment or a profile";
}

#define OTHER_REGION "the bucket is in another region; set AWS_REGION to it"

static const char *cause_of(const Complaint *complaint, long status, const Bucket *bucket,
                            FailureKind *kind) {
    static const struct {
        const char *code, *cause;
        FailureKind kind;
    } known[] = {
        {"NoSuchKey", "no such object", FAILURE_ABSENT},
        {"NoSuchBucket", "the bucket does not exist"},
        {"InvalidAccessKeyId", "the store does not know the access key id"},
        {"SignatureDoesNotMatch", "the secret access key is wrong"},
        {"InvalidToken", "the session token is not valid"},
        {"InvalidTokenId", "the session token is not valid"},
        {"ExpiredToken", "the credentials have expired", FAILURE_EXPIRED},
        {"TokenRefreshRequired", "the credentials have expired", FAILURE_EXPIRED},
        {"RequestTimeTooSkewed", "this machine's clock is too far from the store's"},
        {"PermanentRedirect", OTHER_REGION},
        {"IllegalLocationConstraintException", OTHER_REGION},
        {"RequestTimeout", "the store timed out", FAILURE_TRANSIENT},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (has_code(complaint, known[i].code)) {
            *kind = known[i].kind;
            return known[i].cause;
        }
    }
    if (status == 401 || status == 403 || has_code(complaint, "AccessDenied"))
        return denial(bucket);
    // A store that fails after it has sent the status of success can say so only in the body.
    if (status / 100 == 2 || status == 408 || status == 409 || status == 429 ||
        (status >= 500 && status != 501)) {
        *kind = FAILURE_TRANSIENT;
        return "the store is busy or failing";
    }
    if (status == 301)
        return "the store redirects; check the endpoint, and set AWS_REGION to the bucket's region";
    return complaint->code[0] ? "the store refused" : "the endpoint does not answer as S3 does";
}

static bool find_other_region(const Exchange *exchange, const Complaint *complaint,
                              char region[REGION_SIZE]) {
    if (exchange->status / 100 != 3 && exchange->status != 400)
        return false;
    const char *named = exchange_header(exchange, "x-amz-bucket-region");
    if (!named &&
        (exchange->status == 301 || has_code(complaint, "IllegalLocationConstraintException") ||
         has_code(complaint, "AuthorizationHeaderMalformed") ||
         has_code(complaint, "InvalidRegion")))
        named = complaint->region;
    return named && s3_region_is_valid(named) && snprintf(region, REGION_SIZE, "%s", named) > 0 &&
           strcmp(region, exchange->region) != 0;
}

Failure s3_explain_failure(const Exchange *exchange, const Bucket *bucket, Error *error) {
    Failure failure = {FAILURE_FINAL};
    if (exchange->result != CURLE_OK)
        return (Failure){explain_transport(exchange, error)};
    Complaint complaint;
    if (!s3_parse_complaint(buffer_bytes(&exchange->complaint), &complaint, error))
        return failure;
    if (exchange->head && exchange->status == 404)
        strcpy(complaint.code, "NoSuchKey"); // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    const char *cause = cause_of(&complaint, exchange->status, bucket, &failure.kind);
    if (failure.kind == FAILURE_FINAL && find_other_region(exchange, &complaint, failure.region)) {
        failure.kind = FAILURE_REGION;
        fail(error, "the bucket is in the region %s, not %s; set AWS_REGION", failure.region,
             exchange->region);
        return failure;
    }
    const Credentials *credentials = &bucket->settings.credentials;
    char *message = complaint.message;
    if (failure.kind == FAILURE_ABSENT || shows(message, credentials->access_key) ||
        shows(message, credentials->secret_key) || shows(message, credentials->session_token))
        message[0] = 0;
    fail(error, "%s (HTTP %ld%s%s%s%s)", cause, exchange->status, complaint.code[0] ? " " : "",
         complaint.code, message[0] ? ": " : "", message);
    return failure;
}
