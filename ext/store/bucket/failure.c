// Judges a failed exchange by the service's code, or else by its status.
#include "store/bucket/failure.h"

#include "store/bucket/bucket.h"

#include <stdio.h>

enum {
    MOST_CHANGES = 8 // so that a long batch does not fetch credentials for each refusal
};

bool bucket_sign(const Bucket *bucket, Attempts *attempts, Exchange *exchange, Error *error) {
    attempts->signed_after = bucket->changes;
    exchange->waits_for_consent = attempts->upload_broke;
    if (!buffer_text(&exchange->url))
        return fail_no_memory(error);
    return bucket->service->sign(bucket, exchange, error);
}

static void judge_by_code(const Service *service, const Complaint *complaint, Failure *failure) {
    for (const KnownFailure *known = service->known_failures; known->code; known++) {
        if (complaint_is(complaint, known->code)) {
            failure->kind = known->kind;
            failure->cause = known->cause;
            return;
        }
    }
}

static void judge_by_status(const Bucket *bucket, const Complaint *complaint, long status,
                            Failure *failure) {
    if (status == 401 || status == 403 || complaint_is(complaint, "AccessDenied")) {
        failure->cause = bucket->denial;
    } else if (status / 100 == 2 || http_status_is_transient(status)) {
        // A store that fails after it has sent the status of success can say so only in the body.
        failure->kind = FAILURE_TRANSIENT;
        failure->cause = "the store is busy or failing";
    } else if (complaint->code[0] || complaint->message[0]) {
        failure->cause = "the store refused";
    } else {
        snprintf(failure->words, sizeof failure->words, "the endpoint does not answer as %s does",
                 bucket->service->title);
        failure->cause = failure->words;
    }
}

static void explain(const Bucket *bucket, const Exchange *exchange, Failure *failure,
                    Error *error) {
    Complaint complaint;
    if (exchange->result != CURLE_OK) {
        if (exchange_explain_transport(exchange, &bucket->http, error))
            failure->kind = FAILURE_TRANSIENT;
        return;
    }
    if (!complaint_parse(buffer_bytes(&exchange->complaint), &complaint, error))
        return;
    bucket->service->diagnose(bucket, exchange, &complaint, failure);
    if (!failure->cause)
        judge_by_code(bucket->service, &complaint, failure);
    if (!failure->cause)
        judge_by_status(bucket, &complaint, exchange->status, failure);
    if (failure->kind == FAILURE_ABSENT)
        complaint.message[0] = 0;
    complaint_hide(&complaint, bucket->credentials.key_id);
    complaint_hide(&complaint, bucket->credentials.secret);
    complaint_hide(&complaint, bucket->credentials.token);
    complaint_report(&complaint, failure->cause, exchange->status, error);
}

static HttpStep renew_credentials(Bucket *bucket, Attempts *attempts, Error *error) {
    if (!bucket->renewable || attempts->renewed || bucket->changes >= MOST_CHANGES)
        return HTTP_DONE;
    attempts->renewed = true;
    Error cause;
    if (!bucket_fetch_credentials(bucket, &cause)) {
        bucket->renewable = false; // not again for each other request
        *error = cause;
        return HTTP_ENDS_ALL;
    }
    bucket->changes++;
    return HTTP_CONTINUES;
}

static HttpStep follow_region(Bucket *bucket, Attempts *attempts, const char *region) {
    if (attempts->redirected || bucket->changes >= MOST_CHANGES)
        return HTTP_DONE;
    attempts->redirected = true;
    memcpy(bucket->facts.region, region, REGION_SIZE);
    bucket_remember(bucket);
    bucket->changes++;
    return HTTP_CONTINUES;
}

HttpStep bucket_handle_failure(Bucket *bucket, Attempts *attempts, const Exchange *exchange,
                               bool *absent, Error *error) {
    Failure failure = {FAILURE_FINAL};
    explain(bucket, exchange, &failure, error);
    attempts->upload_broke |= exchange->content && exchange->result != CURLE_OK;
    *absent = failure.kind == FAILURE_ABSENT;
    if (failure.kind == FAILURE_TRANSIENT)
        return HTTP_RETRIES;
    if (*absent || error_ends_query(error))
        return HTTP_DONE;
    // Another request met the same refusal first, and has put it right.
    if (attempts->signed_after != bucket->changes)
        return HTTP_CONTINUES;
    if (failure.kind == FAILURE_EXPIRED)
        return renew_credentials(bucket, attempts, error);
    return failure.kind == FAILURE_REGION ? follow_region(bucket, attempts, failure.region)
                                          : HTTP_DONE;
}
