// Names the feature flags, and refuses the versions that this build must not read or write.
#include "table/flags.h"

#include <inttypes.h>

static const struct {
    const char *name;
    const char *description;
} flags[] = {
    {"FLAG_DELETION_FILES", "Deletion files hide some rows"},
    {"FLAG_STABLE_ROW_IDS", "A row keeps its id when it moves"},
    {"FLAG_USE_V2_FORMAT_DEPRECATED", "No longer used; once marked version 2 data files"},
    {"FLAG_TABLE_CONFIG", "The table has settings that writers must keep"},
    {"FLAG_BASE_PATHS", "Files may lie under other roots, as in clones and branches"},
    {"FLAG_DISABLE_TRANSACTION_FILE", "Commits write no separate transaction file"},
    {"FLAG_UNSTABLE_DATA_OVERLAY_FILES", "Overlay files replace some values of a fragment"},
    {"FLAG_COVERED_INDEX_METADATA", "An index carries columns beside its key"},
    {"FLAG_MIXED_DATA_FILE_VERSIONS", "Data files need not share one format version"},
    {"FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS",
     "The table has both stable row ids and a fragment reuse index"},
    {"FLAG_FRAGMENT_REUSE_INDEX", "The fragment reuse index records tagged transitions"},
    {"FLAG_SPILLED_ROW_LINEAGE", "Row ids or row versions are kept in data files"},
    {"FLAG_FRAGMENT_TREE", "The list of fragments is kept outside the manifest"},
    {"FLAG_INDEPENDENT_COVERING_FIELDS", "An index lists carried columns apart from its key"},
    {"FLAG_MANAGED_BLOBS", "Large values are stored as objects of their own"},
    {"FLAG_NON_REUSABLE_FIELD_IDS", "The id of a dropped field is never given out again"},
    {"FLAG_ZONE_WRITE_SEEDS", "Data files carry statistics for zone maps"},
    {"FLAG_OBJECT_METADATA", "Fragments or other objects carry clustering or metadata"},
    {"FLAG_ROW_ADDR_INDICES", "An index holds row addresses although row ids are stable"},
    {"FLAG_INLINE_DELETIONS", "The manifest itself lists the deleted rows of some fragments"},
    {"FLAG_LOCAL_FRAGMENT_ALIASES", "Reserved: an index refers to fragments by ids of its own"},
    {"FLAG_DELETION_FILE_PATHS", "A deletion file may have a name of its own"},
};

const char *flag_name(int bit) {
    return (size_t)bit < COUNT_OF(flags) ? flags[bit].name : NULL;
}

const char *flag_description(int bit) {
    return (size_t)bit < COUNT_OF(flags) ? flags[bit].description : NULL;
}

void flags_describe(uint64_t bits, Buffer *out) {
    for (int bit = 0; bit < 64; bit++) {
        if (!(bits & FLAG_BIT(bit)))
            continue;
        buffer_printf(out, "%sbit %d", bits & (FLAG_BIT(bit) - 1) ? ", " : "", bit);
        if (flag_name(bit))
            buffer_printf(out, " (%s)", flag_name(bit));
    }
}

uint64_t flags_inconsistent(const Pb__Manifest *message) {
    uint64_t reader = message->reader_flags, writer = message->writer_flags;
    uint64_t bits = reader & (FLAG_NON_REUSABLE_FIELD_IDS | (FLAG_DELETION_FILE_PATHS & ~writer));
    if (!(reader & writer & FLAG_COVERED_INDEX_METADATA))
        bits |= (reader | writer) & FLAG_INDEPENDENT_COVERING_FIELDS;
    if (!(writer & FLAG_NON_REUSABLE_FIELD_IDS) != !message->has_max_allocated_field_id)
        bits |= FLAG_NON_REUSABLE_FIELD_IDS;
    return bits;
}

bool flags_find_reuse_with_stable_ids(Manifest *manifest, bool *found, Error *error) {
    const Pb__Index *index = NULL;
    bool ok = !(manifest->message->reader_flags & FLAG_STABLE_ROW_IDS) ||
              manifest_find_index(manifest, FRAGMENT_REUSE_INDEX_NAME, &index, error);
    *found = index != NULL;
    return ok;
}

static bool refuse_any(const Manifest *manifest, uint64_t bits, const char *problem, Error *error) {
    if (!bits)
        return true;
    Buffer names = {0};
    flags_describe(bits, &names);
    const char *text = buffer_text(&names);
    if (text)
        fail(error, "%s: version %" PRIu64 " has %s: %s", manifest->file.store->uri,
             manifest->message->version, problem, text);
    else
        fail_no_memory(error);
    buffer_free(&names);
    return false;
}

bool flags_check_reader(const Manifest *manifest, Error *error) {
    return refuse_any(manifest, manifest->message->reader_flags & ~FLAGS_SUPPORTED,
                      "unsupported reader feature flags", error) &&
           refuse_any(manifest, flags_half_set(manifest->message),
                      "an unsupported mix of feature flags, where a paired bit is set for readers "
                      "or for writers but not for both",
                      error) &&
           refuse_any(manifest, flags_inconsistent(manifest->message),
                      "an unsupported use of feature flags, where a bit is in the wrong word or "
                      "lacks what must go with it",
                      error);
}

bool flags_check_writer(Manifest *manifest, Error *error) {
    const Pb__Manifest *message = manifest->message;
    uint64_t for_readers = message->reader_flags & ~FLAGS_SUPPORTED;
    uint64_t writers_only = message->writer_flags & ~FLAGS_SUPPORTED & ~for_readers;
    bool reuse;
    return refuse_any(manifest, writers_only ? writers_only | for_readers : 0,
                      for_readers ? "unsupported reader and writer feature flags"
                                  : "unsupported writer feature flags",
                      error) &&
           flags_check_reader(manifest, error) &&
           flags_find_reuse_with_stable_ids(manifest, &reuse, error) &&
           refuse_any(manifest, reuse ? FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS : 0,
                      "stable row ids and a fragment reuse index, an unsupported state with or "
                      "without its flag",
                      error);
}
