// We sign by ourselves, because libcurl's releases disagree on what the canonical request is.
#include "store/s3/signature.h"

#include "store/http/crypto.h"
#include "store/http/encoding.h"
#include "util/text.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

typedef struct {
    char time[INSTANT_TEXT_SIZE]; // 20260102T030405Z
    Buffer content_hash, names, scope, text;
} Draft;

static void format_time(Instant now, char time[INSTANT_TEXT_SIZE]) {
    char full[INSTANT_TEXT_SIZE] = "";
    instant_format(now, full);
    for (const char *at = full; *at && *at != '.'; at++)
        if (*at != '-' && *at != ':')
            *time++ = *at;
    memcpy(time, "Z", 2);
}

// Without the scheme's usual port, which a gateway may drop.
static const char *host_of(const char *url, Arena *arena) {
    char *host = arena_copy(arena, url_authority(url));
    if (host && text_ends_with(host, text_starts_with(url, "https") ? ":443" : ":80"))
        *strrchr(host, ':') = 0;
    return host;
}

static bool add_headers(const Signer *signer, Exchange *exchange, const char *url, Draft *draft,
                        Error *error) {
    Digest digest;
    if (exchange->content && !signer->covers_content)
        buffer_append_text(&draft->content_hash, "UNSIGNED-PAYLOAD");
    else if (digest_of_rope(DIGEST_SHA256, exchange->content ? exchange->content : &(Rope){0},
                            &digest, error))
        encode_hex(&draft->content_hash, digest_bytes(&digest));
    else
        return false;
    const char *host = host_of(url, &exchange->memory);
    exchange_add_header(exchange, "host", host);
    exchange_add_header(exchange, "x-amz-content-sha256", buffer_text(&draft->content_hash));
    exchange_add_header(exchange, "x-amz-date", draft->time);
    exchange_add_header(exchange, "x-amz-security-token", signer->credentials->token);
    return (host && !draft->content_hash.failed) || fail_no_memory(error);
}

// A run of spaces counts as one, and as none at either end.
static void append_trimmed(Buffer *out, const char *value) {
    for (value += strspn(value, " "); *value; value++)
        if (*value != ' ' || (value[1] != ' ' && value[1]))
            buffer_append(out, value, 1);
}

static bool hash_request(const Exchange *exchange, const char *url, Draft *draft, Digest *digest,
                         Error *error) {
    const char *target = url_target(url), *query = target + strcspn(target, "?");
    Buffer *text = &draft->text;
    buffer_printf(text, "%s\n%.*s\n%s\n", exchange_method(exchange), (int)(query - target), target,
                  query + (*query == '?'));
    for (size_t i = 0; i < exchange->headers.count; i++) {
        const Header *header = &exchange->headers.items[i];
        buffer_printf(text, "%s:", header->name);
        append_trimmed(text, header->value);
        buffer_append_u8(text, '\n');
        buffer_printf(&draft->names, "%s%s", i ? ";" : "", header->name);
    }
    if (!buffer_text(&draft->names))
        return fail_no_memory(error);
    buffer_printf(text, "\n%s\n%s", buffer_text(&draft->names), buffer_text(&draft->content_hash));
    return buffer_check(text, error) && digest_of(DIGEST_SHA256, buffer_bytes(text), digest, error);
}

static bool derive_key(const Signer *signer, Draft *draft, Digest *key, Error *error) {
    Bytes parts[] = {{(const uint8_t *)draft->time, strlen("YYYYMMDD")},
                     bytes_of_text(signer->region),
                     bytes_of_text(signer->service),
                     bytes_of_text("aws4_request")};
    buffer_truncate(&draft->text, 0);
    buffer_printf(&draft->text, "AWS4%s", signer->credentials->secret);
    bool ok = buffer_check(&draft->text, error);
    for (size_t i = 0; ok && i < COUNT_OF(parts); i++) {
        ok = hmac_sha256(i ? digest_bytes(key) : buffer_bytes(&draft->text), parts[i], key, error);
        buffer_printf(&draft->scope, "%s%.*s", i ? "/" : "", (int)parts[i].size,
                      (const char *)parts[i].data);
    }
    return ok && (buffer_text(&draft->scope) || fail_no_memory(error));
}

static bool sign(const Signer *signer, Exchange *exchange, Draft *draft, Error *error) {
    const char *url = buffer_text(&exchange->url);
    Digest request, key, signature;
    if (!url)
        return fail_no_memory(error);
    if (!add_headers(signer, exchange, url, draft, error) ||
        !hash_request(exchange, url, draft, &request, error) ||
        !derive_key(signer, draft, &key, error))
        return false;
    Buffer *text = &draft->text;
    buffer_truncate(text, 0);
    buffer_printf(text, ALGORITHM "\n%s\n%s\n", draft->time, buffer_text(&draft->scope));
    encode_hex(text, digest_bytes(&request));
    if (!buffer_check(text, error) ||
        !hmac_sha256(digest_bytes(&key), buffer_bytes(text), &signature, error))
        return false;
    buffer_truncate(text, 0);
    buffer_printf(text, ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=",
                  signer->credentials->key_id, buffer_text(&draft->scope),
                  buffer_text(&draft->names));
    encode_hex(text, digest_bytes(&signature));
    exchange_add_header(exchange, "authorization", buffer_text(text));
    return buffer_check(text, error);
}

bool signature_add(const Signer *signer, Exchange *exchange, Error *error) {
    Draft draft = {0};
    format_time(signer->now, draft.time);
    bool ok = sign(signer, exchange, &draft, error);
    buffer_free(&draft.content_hash);
    buffer_free(&draft.names);
    buffer_free(&draft.scope);
    buffer_free(&draft.text);
    return ok;
}
