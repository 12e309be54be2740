#include "store/s3/bucket.h"

#include "util/text.h"

bool bucket_open(Bucket *bucket, Error *error) {
    S3Settings *settings = &bucket->settings;
    if (!s3_settings_load(settings, error) || !s3_libraries_load(error))
        return false;
    bucket->identity = arena_printf(&settings->memory, "%s%s/%s", settings->scheme,
                                    settings->endpoint, bucket->name);
    if (!bucket->identity)
        return fail_no_memory(error);
    bucket->facts = s3_bucket_recall(bucket->identity);
    return !settings->credential_process ||
           s3_credentials_obtain(settings, bucket->interrupt, error);
}

void bucket_close(Bucket *bucket) {
    arena_free(&bucket->settings.memory);
}

const char *bucket_region(const Bucket *bucket) {
    if (bucket->settings.region)
        return bucket->settings.region;
    return bucket->facts.region[0] ? bucket->facts.region : "us-east-1";
}

static void append_encoded(Buffer *url, Bytes text, bool keep_slashes) {
    static const char digits[] = "0123456789ABCDEF";
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i], lower = byte | 0x20;
        if ((lower >= 'a' && lower <= 'z') || (byte >= '0' && byte <= '9') ||
            (byte && strchr("-._~", byte)) || (byte == '/' && keep_slashes))
            buffer_append_u8(url, byte);
        else
            buffer_append(url, (char[]){'%', digits[byte >> 4], digits[byte & 15]}, 3);
    }
}

static bool is_virtual_hosted(const Bucket *bucket) {
    const S3Settings *settings = &bucket->settings;
    if (settings->addressing != ADDRESSING_AUTO)
        return settings->addressing == ADDRESSING_VIRTUAL;
    // A name with a dot would not match the wildcard in AWS's certificate.
    const char *name = bucket->name;
    return !settings->endpoint[0] && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")];
}

// Lance wants a virtual-hosted endpoint to name the bucket already. Only AWS's host names show
// whether one does: taking minio.corp for the bucket "minio" would let a key choose the bucket.
static bool endpoint_names_bucket(const char *endpoint, const char *name) {
    if (!text_starts_with(endpoint, name))
        return false;
    const char *rest = endpoint + strlen(name);
    return (text_starts_with(rest, ".s3.") || text_starts_with(rest, ".s3-")) &&
           (text_ends_with(rest, ".amazonaws.com") || text_ends_with(rest, ".amazonaws.com.cn"));
}

// Without a slash at the end. True if the bucket is in the host name.
static bool append_base(const Bucket *bucket, Buffer *url) {
    const char *endpoint = bucket->settings.endpoint, *region = bucket_region(bucket);
    bool in_host = is_virtual_hosted(bucket);
    buffer_append_text(url, bucket->settings.scheme);
    if (in_host && !endpoint_names_bucket(endpoint, bucket->name))
        buffer_printf(url, "%s.", bucket->name);
    if (endpoint[0])
        buffer_append_text(url, endpoint);
    else
        buffer_printf(url, "s3.%s.amazonaws.com%s", region,
                      text_starts_with(region, "cn-") ? ".cn" : "");
    if (!in_host)
        buffer_printf(url, "/%s", bucket->name);
    return in_host;
}

void bucket_object_url(const Bucket *bucket, const char *key, Buffer *url) {
    append_base(bucket, url);
    buffer_append_u8(url, '/');
    append_encoded(url, bytes_of_text(bucket->prefix), true);
    append_encoded(url, bytes_of_text(key), true);
}

void bucket_listing_url(const Bucket *bucket, const char *prefix, bool recursive, Bytes token,
                        Buffer *url) {
    buffer_append_text(url, append_base(bucket, url) ? "/?" : "?");
    if (token.size) {
        buffer_append_text(url, "continuation-token=");
        append_encoded(url, token, false);
        buffer_append_u8(url, '&');
    }
    if (!recursive)
        buffer_append_text(url, "delimiter=%2F&");
    buffer_append_text(url, "encoding-type=url&list-type=2&prefix=");
    append_encoded(url, bytes_of_text(prefix), false);
}
