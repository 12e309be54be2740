// lance_files: one row for each file that is present or referenced.
#include "sqlite/tables/doctor/tables.h"

#include "census/census.h"

enum {
    PATH,
    KIND,
    SIZE_BYTES,
    MODIFIED_AT,
    STATE,
    BRANCH,
    LAST_VERSION,
    TAGS,
    REASON
};

static const ScanColumn columns[] = {
    [PATH] = {"path", "TEXT"},
    [KIND] = {"kind", "TEXT"},
    [SIZE_BYTES] = {"size_bytes", "INTEGER"},
    [MODIFIED_AT] = {"modified_at", "TEXT"},
    [STATE] = {"state", "TEXT"},
    [BRANCH] = {"branch", "TEXT"},
    [LAST_VERSION] = {"last_version", "INTEGER"},
    [TAGS] = {"tags", "TEXT"},
    [REASON] = {"reason", "TEXT"},
};

typedef struct {
    Census census;
    Nodes shown;
    size_t position; // of the next file
    const Node *file;
} Files;

static bool start(void *state, const Scan *scan, Error *error) {
    Files *files = state;
    return census_take(&files->census, scan->store, &files->shown, error);
}

static bool next(void *state, bool *found, Error *error) {
    Files *files = state;
    (void)error;
    *found = files->position < files->shown.count;
    if (*found)
        files->file = files->shown.items[files->position++];
    return true;
}

static bool tag_names(const Pin *pin, Cell *cell) {
    JsonWriter json = cell_begin_json(cell);
    json_begin_array(&json, NULL);
    for (; pin; pin = pin->next)
        for (const TagName *tag = pin->tags; tag; tag = tag->next)
            json_put_text(&json, NULL, tag->name);
    json_end_array(&json);
    return true;
}

static bool column(void *state, int index, Cell *cell, Error *error) {
    const Node *file = ((const Files *)state)->file;
    bool has_info = file->present && !file->unreachable;
    (void)error;
    switch (index) {
    case PATH:
        return cell_bytes(
            cell, (Bytes){(const uint8_t *)file->path, strlen(file->path) - file->is_directory});
    case KIND:
        return cell_text(cell, file_kind_name(file->kind));
    case SIZE_BYTES:
        return cell_optional(cell, has_info, file->info.size);
    case MODIFIED_AT:
        return !has_info || cell_instant(cell, file->info.modified);
    case STATE:
        return cell_text(cell, file_state_name(file->state));
    case BRANCH:
        return !file->need.referrer || cell_text(cell, file->need.referrer->branch);
    case LAST_VERSION:
        return !file->need.referrer || cell_unsigned(cell, file->need.referrer->version);
    case TAGS:
        return !file->need.pins || tag_names(file->need.pins, cell);
    default:
        return file->state != STATE_UNKNOWN || cell_text(cell, file->reason);
    }
}

static void rewind_files(void *state) {
    ((Files *)state)->position = 0;
}

static void stop(void *state) {
    census_free(&((Files *)state)->census);
    VECTOR_FREE(&((Files *)state)->shown);
}

const ScanTable files_table = {
    .name = "lance_files",
    SCAN_COLUMNS(columns),
    .state_size = sizeof(Files),
    .start = start,
    .next = next,
    .column = column,
    .rewind = rewind_files,
    .stop = stop,
};
