// Takes the code and the message out of an error reply, in a form that is safe to show.
#include "store/http/complaint.h"

#include "store/http/xml.h"
#include "util/json_reader.h"

#include <stdio.h>

// Later lines hold ids of requests and times.
static void copy_first_line(char *to, size_t size, const char *text) {
    if (!text)
        return;
    size_t length = size_min(strcspn(text, "\r\n"), size - 1);
    memcpy(to, text, length);
    to[length] = 0;
    for (; *to; to++)
        if (*to < ' ' || *to > '~')
            *to = '?';
}

#define COPY(member, text) copy_first_line(member, sizeof(member), text)

void complaint_set_code(Complaint *complaint, const char *code) {
    COPY(complaint->code, code);
}

// STS wraps its Error in one more element.
static bool visit_element(void *context, const char *path, const char *text, Error *error) {
    (void)error;
    Complaint *complaint = context;
    if (strcmp(path, "Code") == 0 || strcmp(path, "Error/Code") == 0)
        COPY(complaint->code, text);
    else if (strcmp(path, "Message") == 0 || strcmp(path, "Error/Message") == 0)
        COPY(complaint->message, text);
    else if (strcmp(path, "Region") == 0)
        COPY(complaint->region, text);
    else if (strcmp(path, "Endpoint") == 0)
        COPY(complaint->endpoint, text);
    return true;
}

// OAuth has a word under "error", and Google's APIs an object.
static bool read_json(Bytes body, Complaint *complaint, Arena *arena, Error *error) {
    enum {
        ERROR,
        DESCRIPTION,
        STATUS,
        MESSAGE
    };
    JsonMember members[] = {{"error"}, {"error_description"}, {"status"}, {"message"}};
    if (!json_members_read(body, members, COUNT_OF(members), arena, error))
        return false;
    if (members[ERROR].kind == MEMBER_OTHER &&
        !json_members_read(members[ERROR].source, &members[STATUS], 2, arena, error))
        return false;
    COPY(complaint->code, members[ERROR].text ? members[ERROR].text : members[STATUS].text);
    COPY(complaint->message,
         members[DESCRIPTION].text ? members[DESCRIPTION].text : members[MESSAGE].text);
    return true;
}

bool complaint_parse(Bytes body, Complaint *complaint, Error *error) {
    *complaint = (Complaint){0};
    Error cause;
    Arena arena = {0};
    bool ok = json_peek(&(JsonReader){body}) == '{'
                  ? read_json(body, complaint, &arena, &cause)
                  : xml_walk(body, NULL, visit_element, complaint, &cause);
    arena_free(&arena);
    return ok || cause.kind != ERROR_NO_MEMORY || fail_no_memory(error);
}

// The start is enough to go by, since the message may have been cut in the middle of the secret.
void complaint_hide(Complaint *complaint, const char *secret) {
    char start[13];
    if (!secret || snprintf(start, sizeof start, "%s", secret) <= 0)
        return;
    if (strstr(complaint->message, start))
        complaint->message[0] = 0;
    if (strlen(start) >= 8 && strstr(complaint->code, start))
        complaint->code[0] = 0;
}

bool complaint_report(const Complaint *complaint, const char *cause, long status, Error *error) {
    return fail(error, "%s (HTTP %ld%s%s%s%s)", cause, status, complaint->code[0] ? " " : "",
                complaint->code, complaint->message[0] ? ": " : "", complaint->message);
}
