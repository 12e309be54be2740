// Reports the feature flags of a latest version that stop readers or writers.
#include "doctor/checks/base/manifest.h"

#include "table/flags.h"

#define FLAG_OVERLAY_FILES FLAG_BIT(6)

bool flags_are_understood(const Pb__Manifest *message) {
    uint64_t understood = FLAGS_SUPPORTED | FLAG_OVERLAY_FILES;
    return !((message->reader_flags | message->writer_flags) & ~understood);
}

static bool report_bits(Inventory *inventory, const Manifest *manifest, Code code, uint64_t bits,
                        const char *what, Error *error) {
    if (!bits)
        return true;
    Buffer names = {0};
    flags_describe(bits, &names);
    const char *text = buffer_text(&names);
    bool ok = text ? report(error, inventory, code, manifest->key, "version %" PRIu64 " has %s: %s",
                            manifest->message->version, what, text)
                   : fail_no_memory(error);
    buffer_free(&names);
    return ok;
}

static bool check_fragment_reuse(Inventory *inventory, Manifest *manifest, Error *error) {
    const Pb__Manifest *message = manifest->message;
    bool found;
    if (!flags_find_reuse_with_stable_ids(manifest, &found, error))
        return false;
    bool declared =
        (message->reader_flags | message->writer_flags) & FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS;
    return !found ||
           report(error, inventory, CODE_STABLE_ROW_IDS_WITH_FRAGMENT_REUSE, manifest->key,
                  "version %" PRIu64 " has stable row ids and a fragment reuse index; bit 9 is %s",
                  message->version, declared ? "set" : "not set");
}

bool check_flags(Inventory *inventory, Manifest *manifest, Error *error) {
    const Pb__Manifest *message = manifest->message;
    uint64_t for_readers = message->reader_flags & ~FLAGS_SUPPORTED;
    uint64_t for_writers = message->writer_flags & ~FLAGS_SUPPORTED & ~for_readers;
    return report_bits(inventory, manifest, CODE_READER_FLAG_UNSUPPORTED, for_readers,
                       "unsupported reader feature flags", error) &&
           report_bits(inventory, manifest, CODE_WRITER_FLAG_UNSUPPORTED, for_writers,
                       "unsupported writer feature flags", error) &&
           report_bits(inventory, manifest, CODE_FLAG_HALF_SET, flags_half_set(message),
                       "paired flags that are set for readers or for writers but not for both",
                       error) &&
           report_bits(inventory, manifest, CODE_FLAG_HALF_SET, flags_inconsistent(message),
                       "flags that contradict other flags or fields", error) &&
           check_fragment_reuse(inventory, manifest, error);
}
