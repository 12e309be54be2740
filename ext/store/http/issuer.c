// Asks for credentials, with retries, and words a refusal without the secrets that were sent.
#include "store/http/issuer.h"

#include "store/http/batch.h"
#include "store/http/complaint.h"
#include "util/calendar.h"
#include "util/json_reader.h"
#include "util/limits.h"

enum {
    UNSTATED_LIFETIME_SECONDS = 600,
    LONGEST_LIFETIME_SECONDS = 86400
};

typedef struct {
    HttpTask task;
    const IssuerRequest *request;
    const HttpOptions *options;
    Buffer reply;
} Question;

static bool ask(HttpTask *task, Exchange *exchange) {
    Question *question = (Question *)task;
    const IssuerRequest *request = question->request;
    buffer_append_text(&exchange->url, request->url);
    exchange->method = request->method || !request->content.size ? request->method : "POST";
    if (exchange->method) {
        rope_borrow(&exchange->own_content, buffer_bytes(&request->content));
        exchange->content = &exchange->own_content;
    }
    if (request->content.size)
        exchange_add_header(exchange, "content-type",
                            request->content_type ? request->content_type
                                                  : "application/x-www-form-urlencoded");
    for (size_t i = 0; i < COUNT_OF(request->headers); i++)
        exchange_add_header(exchange, request->headers[i].name, request->headers[i].value);
    exchange->body = &question->reply;
    exchange->body_limit = LIMIT_SMALL_FILE_BYTES;
    return !request->sign || request->sign(request->context, exchange, task->error);
}

static HttpStep answer(HttpTask *task, Exchange *exchange) {
    const Question *question = (const Question *)task;
    if (exchange_succeeded(exchange))
        return HTTP_DONE;
    if (exchange->refused_size) {
        fail_over_limit(task->error, "its reply is over the limit of %zu bytes",
                        LIMIT_SMALL_FILE_BYTES);
        return HTTP_DONE;
    }
    if (exchange->result != CURLE_OK)
        return exchange_explain_transport(exchange, question->options, task->error) ? HTTP_RETRIES
                                                                                    : HTTP_DONE;
    Complaint complaint;
    if (!complaint_parse(buffer_bytes(&exchange->complaint), &complaint, task->error))
        return HTTP_DONE;
    // STS gives the status 400 for the last two.
    bool transient = http_status_is_transient(exchange->status) ||
                     complaint_is(&complaint, "Throttling") ||
                     complaint_is(&complaint, "IDPCommunicationError");
    for (size_t i = 0; i < COUNT_OF(question->request->secrets); i++)
        complaint_hide(&complaint, question->request->secrets[i]);
    complaint_report(&complaint,
                     transient ? "the service is busy or failing" : "the service refused",
                     exchange->status, task->error);
    return transient ? HTTP_RETRIES : HTTP_DONE;
}

bool issuer_ask(IssuerRequest *request, const HttpOptions *options, Arena *arena, Bytes *reply,
                Error *error) {
    Question question = {{ask, answer, .error = error}, request, options};
    if (request->url && !request->content.failed)
        http_run(&(HttpBatch){options, &question.task, 1});
    else
        fail_no_memory(error);
    bool ok = error->kind == ERROR_NONE;
    *reply = buffer_bytes(&question.reply);
    reply->data = ok ? (const uint8_t *)arena_copy(arena, *reply) : NULL;
    buffer_free(&question.reply);
    buffer_free(&request->content);
    return ok && (reply->data || fail_no_memory(error));
}

// Some services send their numbers as text.
static bool number_in(const JsonMember *member, uint64_t *number) {
    *number = member->integer;
    return member->kind == MEMBER_INTEGER ||
           (member->text && text_to_u64(bytes_of_text(member->text), number));
}

bool issuer_ask_for_token(IssuerRequest *request, const HttpOptions *options, Arena *arena,
                          Credentials *credentials, Error *error) {
    enum {
        TOKEN,
        LIFETIME,
        END
    };
    JsonMember members[] = {{"access_token"}, {"expires_in"}, {"expires_on"}};
    int64_t now = instant_now().seconds;
    Bytes reply;
    if (!issuer_ask(request, options, arena, &reply, error))
        return false;
    if (!json_members_read(reply, members, COUNT_OF(members), arena, error))
        return fail_within(error, "its reply is not a JSON object");
    if (!members[TOKEN].text || !members[TOKEN].text[0])
        return fail(error, "its reply has no access_token");
    uint64_t lifetime, end;
    if (number_in(&members[END], &end))
        lifetime = end - size_min(end, (size_t)now);
    else if (!number_in(&members[LIFETIME], &lifetime))
        lifetime = UNSTATED_LIFETIME_SECONDS;
    *credentials =
        (Credentials){.token = members[TOKEN].text,
                      .expires = now + (int64_t)size_min(lifetime, LONGEST_LIFETIME_SECONDS)};
    return true;
}
