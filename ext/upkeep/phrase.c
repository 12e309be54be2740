// Words counts and sizes.
#include "upkeep/phrase.h"

#include <inttypes.h>
#include <stdio.h>

Phrase phrase_count(uint64_t count, const char *noun) {
    Phrase phrase;
    char digits[24];
    size_t length = (size_t)snprintf(digits, sizeof digits, "%" PRIu64, count), used = 0;
    for (size_t i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            phrase.text[used++] = ',';
        phrase.text[used++] = digits[i];
    }
    snprintf(phrase.text + used, sizeof phrase.text - used, " %s%s", noun, count == 1 ? "" : "s");
    return phrase;
}

Phrase phrase_bytes(uint64_t bytes) {
    if (bytes < 1000)
        return phrase_count(bytes, "byte");
    const char *prefix = "kMGTPE";
    uint64_t tenths = bytes / 100;
    for (; tenths >= 10000; tenths /= 1000)
        prefix++;
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%" PRIu64 ".%" PRIu64 " %cB", tenths / 10,
             tenths % 10, *prefix);
    return phrase;
}
