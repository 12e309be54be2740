// Makes fingerprints, and the names that hold them.
#include "memwal/backup/records.h"

#include <stdio.h>
#include <uuid/uuid.h>

void fingerprint_add(Fingerprint *set, const char *name, Bytes content) {
    uuid_t of_name, of_both;
    uuid_generate_sha1(of_name, (uuid_t){0}, name, strlen(name));
    uuid_generate_sha1(of_both, of_name, content.size ? (const char *)content.data : "",
                       content.size);
    for (size_t i = 0; i < sizeof set->bytes; i++)
        set->bytes[i] ^= of_both[i];
}

RecordKey backup_record_key(const char *prefix, Fingerprint fingerprint) {
    RecordKey key;
    char digits[37];
    uuid_unparse_lower(fingerprint.bytes, digits);
    snprintf(key.text, sizeof key.text, "%s%s", prefix, digits);
    return key;
}

RecordKey backup_stamp_of(const Manifest *version) {
    const Pb__Manifest *message = version->message;
    const Pb__Timestamp *time = message->timestamp;
    const int64_t facts[] = {(int64_t)message->version, time ? time->seconds : 0,
                             time ? time->nanos : 0};
    Fingerprint stamp = {0};
    fingerprint_add(&stamp, message->transaction_file,
                    (Bytes){(const uint8_t *)facts, sizeof facts});
    return backup_record_key(BACKUP_VERSION_PREFIX, stamp);
}
