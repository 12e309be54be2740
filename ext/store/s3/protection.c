// Reads the settings for encryption and checksums, and turns them into headers.
#include "store/s3/protection.h"

#include "store/http/encoding.h"
#include "util/text.h"

#include <pthread.h>

#define SSE "x-amz-server-side-encryption"
#define NVME_POLYNOMIAL UINT64_C(0x9a6c9329ac4bc9b5) // with its bits reversed

// Table n advances a byte past n more, so that eight are taken at a time.
static uint64_t crc_tables[8][256];

static void fill_crc_tables(void) {
    for (unsigned byte = 0; byte < 256; byte++) {
        uint64_t crc = byte;
        for (unsigned bit = 1; bit <= 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? NVME_POLYNOMIAL : 0);
            if (bit % 8 == 0)
                crc_tables[bit / 8 - 1][byte] = crc;
        }
    }
}

static uint64_t crc_update(uint64_t crc, Bytes bytes) {
    size_t at = 0;
    for (; at + 8 <= bytes.size; at += 8) {
        uint64_t word = crc ^ load_u64(bytes.data + at);
        crc = 0;
        for (unsigned i = 0; i < 8; i++)
            crc ^= crc_tables[7 - i][(word >> 8 * i) & 0xff];
    }
    for (; at < bytes.size; at++)
        crc = crc >> 8 ^ crc_tables[0][(crc ^ bytes.data[at]) & 0xff];
    return crc;
}

static bool compute_crc(const Rope *content, Digest *digest, Error *error) {
    (void)error;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_crc_tables);
    uint64_t crc = UINT64_MAX;
    for (size_t i = 0; i < rope_part_count(content); i++)
        crc = crc_update(crc, rope_part(content, i));
    crc = __builtin_bswap64(~crc);
    memcpy(digest->data, &crc, digest->size = sizeof crc);
    return true;
}

static bool compute_sha256(const Rope *content, Digest *digest, Error *error) {
    return digest_of_rope(DIGEST_SHA256, content, digest, error);
}

static bool load_checksum(Protection *protection, const Environment *environment, Error *error) {
    static const Checksum sha256 = {"SHA256", "x-amz-checksum-sha256", "ChecksumSHA256",
                                    compute_sha256};
    static const Checksum crc = {"CRC64NVME", "x-amz-checksum-crc64nvme", "ChecksumCRC64NVME",
                                 compute_crc};
    const char *name = setting(environment, "aws_checksum_algorithm checksum_algorithm");
    if (name && text_is_word(bytes_of_text(name), "sha256"))
        protection->checksum = &sha256;
    if (name && text_is_word(bytes_of_text(name), "crc64nvme"))
        protection->checksum = &crc;
    return !name || protection->checksum ||
           fail(error, "AWS_CHECKSUM_ALGORITHM must be sha256 or crc64nvme, not '%s'", name);
}

static bool load_customer_key(Protection *protection, Error *error) {
    Buffer key = {0};
    bool valid = protection->customer_key && decode_base64(&key, protection->customer_key);
    bool ok = buffer_check(&key, error) &&
              ((valid && key.size == 32) ||
               fail(error, "sse-c needs AWS_SSE_CUSTOMER_KEY_BASE64 to hold 32 bytes in base64")) &&
              digest_of(DIGEST_MD5, buffer_bytes(&key), &protection->customer_key_md5, error);
    buffer_free(&key);
    return ok;
}

bool protection_load(Protection *protection, const Environment *environment, Error *error) {
    const char *kind = setting(environment, "aws_server_side_encryption server_side_encryption");
    const char *bucket_key =
        setting(environment, "aws_sse_bucket_key_enabled sse_bucket_key_enabled");
    const char *unsigned_payload = setting(environment, "aws_unsigned_payload unsigned_payload");
    *protection = (Protection){
        .kms_key = setting(environment, "aws_sse_kms_key_id sse_kms_key_id"),
        .customer_key = setting(environment, "aws_sse_customer_key_base64 sse_customer_key_base64"),
        .signs_content = unsigned_payload && !means_true(unsigned_payload)};
    bool by_kms = same_text(kind, "aws:kms") || same_text(kind, "aws:kms:dsse");
    bool by_customer = same_text(kind, "sse-c");
    if (kind && !by_kms && !by_customer && !same_text(kind, "AES256"))
        return fail(
            error,
            "AWS_SERVER_SIDE_ENCRYPTION must be AES256, aws:kms, aws:kms:dsse or sse-c, not '%s'",
            kind);
    // Lance passes over a key that has no kind to go with it, and the objects then miss that key.
    if (protection->kms_key && !by_kms)
        return fail(error, "AWS_SSE_KMS_KEY_ID needs AWS_SERVER_SIDE_ENCRYPTION=aws:kms");
    if (protection->customer_key && !by_customer)
        return fail(error, "AWS_SSE_CUSTOMER_KEY_BASE64 needs AWS_SERVER_SIDE_ENCRYPTION=sse-c");
    protection->encryption = by_customer ? NULL : kind;
    if (protection->encryption && bucket_key)
        protection->bucket_key = means_true(bucket_key) ? "true" : "false";
    return (!by_customer || load_customer_key(protection, error)) &&
           load_checksum(protection, environment, error);
}

void protection_add_customer_key(const Protection *protection, Exchange *exchange) {
    if (!protection->customer_key)
        return;
    exchange_add_header(exchange, SSE "-customer-algorithm", "AES256");
    exchange_add_header(exchange, SSE "-customer-key", protection->customer_key);
    exchange_add_base64_header(exchange, SSE "-customer-key-md5",
                               digest_bytes(&protection->customer_key_md5));
}

void protection_add_encryption(const Protection *protection, Exchange *exchange) {
    exchange_add_header(exchange, SSE, protection->encryption);
    exchange_add_header(exchange, SSE "-aws-kms-key-id", protection->kms_key);
    exchange_add_header(exchange, SSE "-bucket-key-enabled", protection->bucket_key);
    protection_add_customer_key(protection, exchange);
}

bool protection_add_checksum(const Protection *protection, Exchange *exchange, Error *error) {
    Digest digest;
    if (!protection->checksum)
        return true;
    if (!protection->checksum->compute(exchange->content, &digest, error))
        return false;
    exchange_add_base64_header(exchange, protection->checksum->header, digest_bytes(&digest));
    return true;
}
