// The options and results of lance_tag, lance_untag and lance_restore.
#include "sqlite/functions/maintenance.h"

#include "upkeep/restore/restore.h"
#include "upkeep/tag/tag.h"

enum {
    CATALOG,
    AT,
    MOVE,
    ACCEPT_LOSS = AT
};

static const Option tag_options[] = {
    [CATALOG] = {"catalog"}, [AT] = {"at"}, [MOVE] = {"move", OPTION_BOOLEAN}};
static const Option untag_options[] = {[CATALOG] = {"catalog"}};
static const Option restore_options[] = {
    [CATALOG] = {"catalog"}, [ACCEPT_LOSS] = {"accept_loss", OPTION_BOOLEAN}};

static void put_branch(JsonWriter *result, const char *branch) {
    if (branch[0])
        json_put_text(result, "branch", branch);
}

// No catalog owns tags, but a script may pass the same option to every call.
static bool tag(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    TaggedVersion tagged;
    bool no_catalog;
    if (!parse_catalog(&call->options[CATALOG], &no_catalog, error) ||
        !tag_set(call->store, call->operand, call->options[AT].text, call->options[MOVE].number,
                 &tagged, error))
        return false;
    json_put_unsigned(result, "version", tagged.version);
    put_branch(result, tagged.branch);
    return true;
}

static bool untag(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    bool no_catalog, existed;
    if (!parse_catalog(&call->options[CATALOG], &no_catalog, error) ||
        !tag_remove(call->store, call->operand, &existed, error))
        return false;
    json_put_bool(result, "removed", existed);
    return true;
}

static bool restore(const MaintenanceCall *call, JsonWriter *result, Error *error) {
    RestoreRequest request = {call->operand, call->options[ACCEPT_LOSS].number};
    RestoreResult done;
    if (!parse_catalog(&call->options[CATALOG], &request.no_catalog, error) ||
        !table_restore(call->store, &request, &done, error))
        return false;
    json_put_unsigned(result, "version", done.version);
    json_put_unsigned(result, "restored", done.restored);
    put_branch(result, done.branch);
    if (!done.rows.has_mem_wal)
        return true;
    json_put_unsigned(result, "pending_rows", done.rows.pending_rows);
    json_put_unsigned(result, "pending_again", done.rows.returned_rows);
    json_put_unsigned(result, "lost_rows", done.rows.lost_rows);
    json_put_unsigned(result, "lost_sstables", done.rows.lost_generations);
    return true;
}

const Maintenance lance_tag = {
    .name = "lance_tag",
    .power = POWER_COMMIT,
    .operand = "tag's name",
    MAINTENANCE_OPTIONS(tag_options),
    .run = tag,
};

const Maintenance lance_untag = {
    .name = "lance_untag",
    .power = POWER_COMMIT,
    .operand = "tag's name",
    MAINTENANCE_OPTIONS(untag_options),
    .run = untag,
};

const Maintenance lance_restore = {
    .name = "lance_restore",
    .power = POWER_COMMIT,
    .operand = "version to restore",
    MAINTENANCE_OPTIONS(restore_options),
    .run = restore,
};
