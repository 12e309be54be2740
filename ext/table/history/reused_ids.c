// Follows a field back from the base and from the version that stored rows were written in. It is
// one column if both ways meet before either has come to a version without its id.
#include "table/history/reused_ids.h"

// A file's time is cut to the kernel's tick, or by an object store to the second.
#define FILE_TIME_LAG_NANOS 10000000

// A column can only have been dropped and added again by this version.
#define FIRST_VERSION_WITH_A_TWIN 3

typedef enum {
    SAME_COLUMN,
    OTHER_COLUMN,
    HISTORY_GONE,
    UNSURE
} Verdict;

// One field of the rows, whose id the base has.
typedef struct {
    const Pb__Manifest *base;
    Store *store;
    SchemaLog *log;
    const RowOrigin *origin;
    FieldName stored;
    const char *name_now;
    bool has_same_name;
    bool is_by_name; // the rows have no id for it, so `stored` has the base's
} Question;

static bool get(const Question *question, uint64_t version, LoggedSchema *schema, Error *error) {
    return schema_log_get(question->log, question->store, version, schema, error);
}

// The rows themselves show that the version `theirs` had the id.
static bool trace(const Question *question, uint64_t theirs, Verdict *verdict, Error *error) {
    uint64_t ours = question->base->version, start = theirs;
    LoggedSchema schema;
    while (ours != start || theirs != start) {
        bool have_met = ours == theirs;
        uint64_t *later = ours > theirs ? &ours : &theirs;
        if (!get(question, *later, &schema, error))
            return false;
        *verdict = !schema.exists                               ? HISTORY_GONE
                   : logged_field(&schema, question->stored.id) ? SAME_COLUMN
                                                                : OTHER_COLUMN;
        if (*verdict != SAME_COLUMN || have_met)
            return true;
        *later = schema.parent;
    }
    *verdict = SAME_COLUMN;
    return true;
}

static bool has_stored_name(const Question *question, const LoggedSchema *schema) {
    const FieldName *field = logged_field(schema, question->stored.id);
    return field && bytes_equal(field->name, question->stored.name);
}

static bool has_name_under_another_id(const Question *question, const LoggedSchema *schema) {
    for (size_t i = 0; !logged_field(schema, question->stored.id) && i < schema->field_count; i++)
        if (bytes_equal(schema->fields[i].name, question->stored.name))
            return true;
    return false;
}

// Stops at a version that calls the field as the rows do, or else at one that does not exist.
static bool seek_name(const Question *question, uint64_t version, bool upwards,
                      LoggedSchema *schema, Error *error) {
    for (; get(question, version, schema, error); version = upwards ? version + 1 : version - 1)
        if (!schema->exists || has_stored_name(question, schema))
            return true;
    return false;
}

static bool seek_time(const Question *question, Instant time, LoggedSchema *schema, Error *error) {
    for (uint64_t version = question->base->version; get(question, version, schema, error);
         version--)
        if (!schema->exists || instant_compare(schema->committed, time) <= 0)
            return true;
    return false;
}

// A writer may keep a schema long after it has changed, and clocks differ. So the time only says
// where to start looking for the rows' name, and is never the only sign of another column.
static bool judge_at(const Question *question, Instant time, Verdict *verdict, Error *error) {
    uint64_t now = question->base->version;
    LoggedSchema then, found, newer;
    if (!seek_time(question, time, &then, error))
        return false;
    *verdict = OTHER_COLUMN;
    if (question->is_by_name && has_name_under_another_id(question, &then))
        return true;
    if (!seek_name(question, then.version, false, &found, error))
        return false;
    if (found.exists)
        return trace(question, found.version, verdict, error);
    *verdict = SAME_COLUMN;
    if (question->has_same_name) {
        if (!then.exists && then.version > 0 && !trace(question, then.version, verdict, error))
            return false;
        *verdict = *verdict == OTHER_COLUMN ? UNSURE : SAME_COLUMN;
        return true;
    }
    if (!seek_name(question, now, false, &found, error) ||
        (!found.exists && !seek_name(question, now + 1, true, &newer, error)))
        return false;
    if (!found.exists && newer.exists)
        found = newer;
    // Where no version ever had that name, only the id means anything.
    if (found.version > 0 && !trace(question, found.version, verdict, error))
        return false;
    if (found.version > 0 && !found.exists && *verdict == SAME_COLUMN)
        *verdict = HISTORY_GONE;
    return true;
}

static Instant latest_true_time(Instant time) {
    int32_t nanos = time.nanos ? time.nanos + FILE_TIME_LAG_NANOS : NANOS_PER_SECOND;
    return nanos < NANOS_PER_SECOND || time.seconds == INT64_MAX
               ? (Instant){time.seconds, nanos}
               : (Instant){time.seconds + 1, nanos - NANOS_PER_SECOND};
}

static bool judge_by_time(const Question *question, Verdict *verdict, Error *error) {
    Instant time = question->origin->written;
    Verdict later;
    if (!judge_at(question, time, verdict, error))
        return false;
    if (!question->origin->is_file_time || *verdict == SAME_COLUMN)
        return true;
    if (!judge_at(question, latest_true_time(time), &later, error))
        return false;
    // After a restore, the way back from one of the two times can end at a cleanup.
    bool agrees = question->has_same_name && *verdict == HISTORY_GONE && later == SAME_COLUMN;
    if (later != *verdict && !agrees)
        *verdict = UNSURE;
    return true;
}

// One look at a data file usually saves reading every version since the rows were written. A copy
// of the table has new file times in any order, so the time of the rows' version counts where it is
// known.
static bool ask_anchor(const Question *question, Instant since, bool *anchored, Error *error) {
    LoggedSchema theirs;
    if (!schema_log_is_anchored(question->log, question->store, question->stored.id, since,
                                anchored, error) ||
        !get(question, *anchored ? question->origin->version : 0, &theirs, error))
        return false;
    return !theirs.exists ||
           schema_log_is_anchored(question->log, question->store, question->stored.id,
                                  theirs.committed, anchored, error);
}

// Rows from both sides of a replacement look alike.
static bool judge_beginning(const Question *question, Verdict *verdict, Error *error) {
    const RowOrigin *origin = question->origin;
    Instant begun;
    Verdict then = SAME_COLUMN;
    bool anchored;
    if (!schema_log_last_file_before(question->log, question->store, origin->begun_in,
                                     origin->written, &begun, error))
        return false;
    begun = latest_true_time(begun);
    if (instant_compare(manifest_commit_time(question->base), begun) > 0 &&
        !(ask_anchor(question, begun, &anchored, error) &&
          (anchored || judge_at(question, begun, &then, error))))
        return false;
    if (then == OTHER_COLUMN)
        *verdict = UNSURE;
    return true;
}

static bool judge(const Question *question, Verdict *verdict, Error *error) {
    const RowOrigin *origin = question->origin;
    bool anchored = origin->begun_in && question->has_same_name &&
                    instant_compare(manifest_commit_time(question->base), origin->written) <= 0;
    *verdict = SAME_COLUMN;
    if (!anchored && question->has_same_name && origin->version + 1 != question->base->version &&
        !ask_anchor(question, origin->written, &anchored, error))
        return false;
    if (!anchored && !(origin->version ? trace(question, origin->version, verdict, error)
                                       : judge_by_time(question, verdict, error)))
        return false;
    if (*verdict == SAME_COLUMN && question->has_same_name && origin->begun_in &&
        !judge_beginning(question, verdict, error))
        return false;
    if (*verdict == HISTORY_GONE)
        *verdict = question->has_same_name ? SAME_COLUMN : UNSURE;
    return true;
}

static bool is_stored_as(const Pb__Field *field, const FieldName *stored) {
    return stored->id < 0
               ? field->parent_id == -1 && bytes_equal(stored->name, bytes_of_text(field->name))
               : stored->id == field->id;
}

// Tries the same place first, since the two schemas seldom differ.
static const FieldName *find_stored(const RowOrigin *origin, const Pb__Field *field, size_t place) {
    for (size_t i = 0; i < origin->field_count; i++) {
        const FieldName *stored = &origin->fields[(place + i) % origin->field_count];
        if (is_stored_as(field, stored))
            return stored;
    }
    return NULL;
}

// Takes the field with the highest id under `limit` that both have, and is false if there is none.
// It starts from the end, where the highest ids usually are.
static bool pick_field(Question *question, int64_t limit, bool only_renamed) {
    const RowOrigin *origin = question->origin;
    int32_t best = -1;
    for (size_t i = question->base->n_fields; i-- > 0;) {
        const Pb__Field *field = question->base->fields[i];
        const FieldName *stored =
            field->id > best && field->id < limit ? find_stored(origin, field, i) : NULL;
        bool same_name = stored && bytes_equal(stored->name, bytes_of_text(field->name));
        if (!stored || (only_renamed && same_name))
            continue;
        best = field->id;
        question->stored = (FieldName){best, stored->name};
        question->name_now = field->name;
        question->has_same_name = same_name;
        question->is_by_name = stored->id < 0;
    }
    return best >= 0;
}

static bool fail_as_unsure(const Question *question, Error *error) {
    Bytes name = question->stored.name;
    int length = (int)size_min(name.size, sizeof error->message);
    if (question->has_same_name)
        return fail(error,
                    "the table's history does not show whether these rows were written before "
                    "column \"%s\" was added, in place of one of that name. Drop the column, flush "
                    "and compact, and add it again",
                    question->name_now);
    return fail(error,
                "column \"%s\" has the field id of \"%.*s\" in these rows, and the table's history "
                "no longer shows whether it was renamed or is new. If it was renamed, give it that "
                "name back; if it is new, drop it. Then flush and compact, and repeat the change",
                question->name_now, length, (const char *)name.data);
}

// A new id is above all that are in use. So every column with a higher id than a new one is new
// too, and one that has lasted has kept the lower ids from being given out. It may only seem to
// have lasted, though, so under it the history is still asked about fields with another name.
static bool search(Question *question, int64_t *first_id, Error *error) {
    Question in_doubt = {0};
    bool one_has_lasted = false;
    do {
        Verdict verdict;
        if (!judge(question, &verdict, error))
            return false;
        one_has_lasted |= verdict == SAME_COLUMN;
        if (verdict == OTHER_COLUMN) {
            *first_id = question->stored.id;
            in_doubt = (Question){0};
            one_has_lasted = false;
        } else if (!one_has_lasted) {
            in_doubt = *question;
        }
    } while (pick_field(question, question->stored.id, one_has_lasted));
    return !in_doubt.base || fail_as_unsure(&in_doubt, error);
}

static bool is_up_to_date(Question question) {
    const RowOrigin *origin = question.origin;
    if (origin->version)
        return origin->version == question.base->version;
    return (!origin->begun_in || question.base->version < FIRST_VERSION_WITH_A_TWIN) &&
           instant_compare(manifest_commit_time(question.base), origin->written) <= 0 &&
           !pick_field(&question, NO_REUSED_ID, true);
}

bool reused_ids_find(Manifest *base, Store *store, const RowOrigin *origin, int64_t *first_id,
                     Error *error) {
    Question question = {base->message, store, .origin = origin};
    *first_id = NO_REUSED_ID;
    if (is_up_to_date(question) || !pick_field(&question, NO_REUSED_ID, false))
        return true;
    question.log = schema_log_of(base, error);
    if (!question.log)
        return false;
    pthread_mutex_lock(&question.log->lock);
    bool ok = search(&question, first_id, error);
    pthread_mutex_unlock(&question.log->lock);
    return ok;
}

bool reused_ids_since(Manifest *base, const Manifest *earlier, bool *reused, Error *error) {
    const Pb__Manifest *message = earlier->message;
    *reused = false;
    if (base->message->version == message->version || message->n_fields == 0)
        return true;
    FieldName *fields = malloc(message->n_fields * sizeof *fields);
    if (!fields)
        return fail_no_memory(error);
    for (size_t i = 0; i < message->n_fields; i++)
        fields[i] = (FieldName){message->fields[i]->id, bytes_of_text(message->fields[i]->name)};
    RowOrigin origin = {fields, message->n_fields, message->version, earlier->file.info.modified};
    int64_t first_id;
    bool ok = reused_ids_find(base, base->file.store, &origin, &first_id, error);
    *reused = ok && first_id != NO_REUSED_ID;
    free(fields);
    return ok;
}
