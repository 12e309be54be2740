// Whether each needed file is there, and of the right size.
#include "doctor/checks/checks.h"

#include <stdio.h>

typedef struct {
    char text[LIMIT_REF_NAME_BYTES + 64];
} ReferrerText;

static ReferrerText describe(const Referrer *referrer) {
    ReferrerText described = {"a pending SSTable"};
    if (referrer)
        snprintf(described.text, sizeof described.text, "version %" PRIu64 " of %s",
                 referrer->version, referrer->branch ? referrer->branch : "main");
    return described;
}

static Code code_for_missing(const Node *node) {
    if (node->need.by == NEEDED_BY_OLD)
        return CODE_OLD_VERSION_INCOMPLETE;
    switch (node->kind) {
    case KIND_TRANSACTION:
        return CODE_TRANSACTION_MISSING;
    case KIND_DELETION:
        return CODE_DELETION_FILE_MISSING;
    case KIND_INDEX:
        return CODE_INDEX_FILE_MISSING;
    case KIND_SSTABLE:
        if (strstr(node->path, "/" KEY_INDEX_DIRECTORY))
            return CODE_PK_INDEX_MISSING;
        return node->is_directory && !strstr(node->path, "/" INDICES_DIRECTORY)
                   ? CODE_SSTABLE_MISSING
                   : CODE_SSTABLE_FILE_MISSING;
    default:
        return CODE_DATA_FILE_MISSING;
    }
}

static bool report_missing(Findings *findings, const Node *node, Error *error) {
    Code code = code_for_missing(node);
    if (code == CODE_SSTABLE_MISSING)
        return report(error, findings, code, node->path,
                      "the shard lists this SSTable and it is not compacted, but it is not there");
    return report(error, findings, code, node->path, "%s needs this %s, but it is not there",
                  describe(node->need.referrer).text, node->is_directory ? "directory" : "file");
}

static bool check_size(Findings *findings, const Node *node, Error *error) {
    if (!node->present || node->is_directory || node->need.by == NEEDED_BY_NONE)
        return true;
    Code code = node->need.by == NEEDED_BY_OLD ? CODE_OLD_VERSION_INCOMPLETE : CODE_FILE_SIZE_WRONG;
    if (node->recorded_size && node->recorded_size != node->info.size)
        return report(error, findings, code, node->path,
                      "the file has %" PRIu64 " bytes, but %s records %" PRIu64, node->info.size,
                      describe(node->need.referrer).text, node->recorded_size);
    bool may_be_empty = strstr(node->path, INDICES_DIRECTORY) != NULL;
    return node->info.size || may_be_empty ||
           report(error, findings, code, node->path, "%s needs this file, but it is empty",
                  describe(node->need.referrer).text);
}

static bool check_file(Findings *findings, const Node *node, Error *error) {
    if (node->state == STATE_MISSING)
        return report_missing(findings, node, error);
    if (node->unreachable && node->damage && !node->present)
        return report(error, findings, CODE_FILE_UNREADABLE, node->path, "%s", node->damage);
    return check_size(findings, node, error) &&
           (!node->bad_reference ||
            report(error, findings, CODE_REFERENCE_INVALID, node->path, "%s", node->bad_reference));
}

bool check_presence(Findings *findings, const Census *census, Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < census->bases.opened.count; i++) {
        const Base *base = census->bases.opened.items[i];
        ok = base->store ||
             report(error, findings, CODE_BASE_PATH_UNREACHABLE, base->path, "%s", base->refusal);
    }
    for (size_t i = 0; ok && i < census->tree.nodes.count; i++)
        ok = check_file(findings, census->tree.nodes.items[i], error);
    return ok;
}
