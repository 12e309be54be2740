// Reports the feature flags of a latest version that stop readers or writers.
#include "doctor/checks/checks.h"

#include "table/flags.h"

static bool report_bits(Findings *findings, const Manifest *manifest, Code code, uint64_t bits,
                        const char *what, Error *error) {
    if (!bits)
        return true;
    Buffer names = {0};
    flags_describe(bits, &names);
    const char *text = buffer_text(&names);
    bool ok = text ? report(error, findings, code, manifest->key, "version %" PRIu64 " has %s: %s",
                            manifest->message->version, what, text)
                   : fail_no_memory(error);
    buffer_free(&names);
    return ok;
}

static bool check_fragment_reuse(Findings *findings, Manifest *manifest, Error *error) {
    const Pb__Manifest *message = manifest->message;
    bool found;
    if (!flags_find_reuse_with_stable_ids(manifest, &found, error))
        return false;
    bool declared =
        (message->reader_flags | message->writer_flags) & FLAG_FRAG_REUSE_WITH_STABLE_ROW_IDS;
    return !found ||
           report(error, findings, CODE_STABLE_ROW_IDS_WITH_FRAGMENT_REUSE, manifest->key,
                  "version %" PRIu64 " has stable row ids and a fragment reuse index; bit 9 is %s",
                  message->version, declared ? "set" : "not set");
}

bool check_flags(Findings *findings, Manifest *manifest, Error *error) {
    const Pb__Manifest *message = manifest->message;
    uint64_t for_readers = message->reader_flags & ~FLAGS_SUPPORTED;
    uint64_t for_writers = message->writer_flags & ~FLAGS_SUPPORTED & ~for_readers;
    return report_bits(findings, manifest, CODE_READER_FLAG_UNSUPPORTED, for_readers,
                       "unsupported reader feature flags", error) &&
           report_bits(findings, manifest, CODE_WRITER_FLAG_UNSUPPORTED, for_writers,
                       "unsupported writer feature flags", error) &&
           report_bits(findings, manifest, CODE_FLAG_HALF_SET, flags_half_set(message),
                       "paired flags that are set for readers or for writers but not for both",
                       error) &&
           report_bits(findings, manifest, CODE_FLAG_HALF_SET, flags_inconsistent(message),
                       "flags that contradict other flags or fields", error) &&
           check_fragment_reuse(findings, manifest, error);
}
