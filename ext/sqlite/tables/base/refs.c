// lance_tags and lance_branches.
#include "table/refs.h"
#include "sqlite/tables/base/common.h"

enum {
    TAG,
    TAG_VERSION,
    TAG_BRANCH,
    TAG_CREATED_AT,
    TAG_UPDATED_AT
};

static const ScanColumn tag_columns[] = {
    [TAG] = {"tag", "TEXT"},
    [TAG_VERSION] = {"version", "INTEGER"},
    [TAG_BRANCH] = {"branch", "TEXT"},
    [TAG_CREATED_AT] = {"created_at", "TEXT"},
    [TAG_UPDATED_AT] = {"updated_at", "TEXT"},
};

enum {
    BRANCH,
    PARENT_BRANCH,
    PARENT_VERSION,
    BRANCH_CREATED_AT
};

static const ScanColumn branch_columns[] = {
    [BRANCH] = {"branch", "TEXT"},
    [PARENT_BRANCH] = {"parent_branch", "TEXT"},
    [PARENT_VERSION] = {"parent_version", "INTEGER"},
    [BRANCH_CREATED_AT] = {"created_at", "TEXT"},
};

typedef struct {
    const Scan *scan;
    RefList refs;
    size_t next;
    const Ref *ref;
} State;

static bool start(State *state, const Scan *scan, RefKind kind, Error *error) {
    Manifest latest = {0};
    bool readable = table_open(scan->store, NULL, TABLE_READ, &latest, error);
    manifest_close(&latest);
    state->scan = scan;
    return readable && refs_list(scan->store, kind, &state->refs, error);
}

static bool start_tags(void *state, const Scan *scan, Error *error) {
    return start(state, scan, REF_TAG, error);
}

static bool start_branches(void *state, const Scan *scan, Error *error) {
    return start(state, scan, REF_BRANCH, error);
}

static bool next(void *context, bool *found, Error *error) {
    State *state = context;
    while (!*found && state->next < state->refs.count) {
        state->ref = &state->refs.items[state->next++];
        *found = !state->ref->error;
        if (!*found && !state->scan->skip_errors)
            return fail(error, "%s", state->ref->error);
    }
    return true;
}

static bool tag_column(void *context, int index, Cell *cell, Error *error) {
    (void)error;
    const Ref *tag = ((const State *)context)->ref;
    switch (index) {
    case TAG:
        return cell_text(cell, tag->name);
    case TAG_VERSION:
        return cell_unsigned(cell, tag->version);
    case TAG_BRANCH:
        return cell_text(cell, tag->branch);
    case TAG_CREATED_AT:
        return !tag->has_created || cell_instant(cell, tag->created);
    default:
        return !tag->has_updated || cell_instant(cell, tag->updated);
    }
}

static bool branch_column(void *context, int index, Cell *cell, Error *error) {
    (void)error;
    const Ref *branch = ((const State *)context)->ref;
    switch (index) {
    case BRANCH:
        return cell_text(cell, branch->name);
    case PARENT_BRANCH:
        return cell_text(cell, branch->branch);
    case PARENT_VERSION:
        return cell_unsigned(cell, branch->version);
    default:
        return !branch->has_created || cell_instant(cell, branch->created);
    }
}

static void restart(void *context) {
    ((State *)context)->next = 0;
}

static void stop(void *context) {
    refs_free(&((State *)context)->refs);
}

const ScanTable lance_tags = {
    .name = "lance_tags",
    SCAN_COLUMNS(tag_columns),
    .state_size = sizeof(State),
    .start = start_tags,
    .next = next,
    .column = tag_column,
    .rewind = restart,
    .stop = stop,
};

const ScanTable lance_branches = {
    .name = "lance_branches",
    SCAN_COLUMNS(branch_columns),
    .state_size = sizeof(State),
    .start = start_branches,
    .next = next,
    .column = branch_column,
    .rewind = restart,
    .stop = stop,
};
