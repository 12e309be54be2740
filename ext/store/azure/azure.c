// The requests of Azure's Blob service, and what its refusals mean.
#include "store/backends.h"

#include "store/azure/azure.h"
#include "store/bucket/calls.h"
#include "store/http/encoding.h"
#include "util/limits.h"
#include "util/random.h"
#include "util/text.h"

#include <inttypes.h>
#include <stdio.h>

// The name of metadata must be an identifier, and some gateways drop a header with an underscore.
#define TOKEN_HEADER "x-ms-meta-lancesqlitetoken"

static const PageFormat page_format = {.root = "EnumerationResults",
                                       .file = "Blobs/Blob",
                                       .file_name = "Blobs/Blob/Name",
                                       .size = "Blobs/Blob/Properties/Content-Length",
                                       .modified = "Blobs/Blob/Properties/Last-Modified",
                                       .file_kind = "Blobs/Blob/Properties/ResourceType",
                                       .directory = "Blobs/BlobPrefix",
                                       .directory_name = "Blobs/BlobPrefix/Name",
                                       .next_token = "NextMarker"};

static const KnownFailure known_failures[] = {
    {"BlobNotFound", "no such object", FAILURE_ABSENT},
    {"ContainerNotFound", "the container does not exist"},
    {"AuthenticationFailed",
     "the account key, SAS or token is wrong or has expired, or this machine's clock is off",
     FAILURE_EXPIRED},
    {"InvalidAuthenticationInfo", "the token is not valid or has expired", FAILURE_EXPIRED},
    {"BlobUsesCustomerSpecifiedEncryption",
     "the object needs its key in AZURE_STORAGE_ENCRYPTION_KEY"},
    {0}};

static void address_blob(const Bucket *bucket, const char *key, Exchange *exchange) {
    const AzureSettings *settings = azure_settings(bucket);
    buffer_printf(&exchange->url, "%s/", settings->container_url);
    encode_path(&exchange->url, bucket->prefix);
    encode_path(&exchange->url, key);
    if (!settings->encryption_key || same_text(exchange->method, "DELETE"))
        return;
    exchange_add_header(exchange, "x-ms-encryption-algorithm", "AES256");
    exchange_add_header(exchange, "x-ms-encryption-key", settings->encryption_key);
    exchange_add_base64_header(exchange, "x-ms-encryption-key-sha256",
                               digest_bytes(&settings->encryption_key_hash));
}

static void ask_for_page(const Bucket *bucket, const PageQuery *query, Exchange *exchange) {
    Buffer *url = &exchange->url;
    buffer_append_text(url, azure_settings(bucket)->container_url);
    encode_query(url, "comp", "list");
    encode_query(url, "delimiter", query->recursive ? NULL : "/");
    encode_query(url, "marker", query->token);
    encode_query(url, "maxresults", query->most_entries);
    encode_query(url, "prefix", query->prefix[0] ? query->prefix : NULL);
    encode_query(url, "restype", "container");
}

static bool ask_to_upload(const Bucket *bucket, const Upload *upload, Exchange *exchange,
                          Error *error) {
    (void)error;
    exchange->method = "PUT";
    exchange->content = upload->content;
    address_blob(bucket, upload->key, exchange);
    exchange_add_header(exchange, "content-type", "application/octet-stream");
    exchange_add_header(exchange, "if-none-match", upload->conditional ? "*" : NULL);
    exchange_add_header(exchange, "x-ms-blob-type", "BlockBlob");
    exchange_add_header(exchange, TOKEN_HEADER, upload->token);
    return true;
}

// The reply to a HEAD has its code only in the header. A stranger is not told what exists.
static void diagnose(const Bucket *bucket, const Exchange *exchange, Complaint *complaint,
                     Failure *failure) {
    const AzureSettings *settings = azure_settings(bucket);
    if (!complaint->code[0])
        complaint_set_code(complaint, exchange_header(exchange, "x-ms-error-code"));
    complaint_hide(complaint, settings->sas_signature);
    complaint_hide(complaint, settings->sas_signature ? strstr(settings->sas, "sig=") : NULL);
    complaint_hide(complaint, settings->encryption_key);
    if (complaint_is(complaint, "PublicAccessNotPermitted") ||
        (complaint_is(complaint, "ResourceNotFound") && settings->method == AZURE_ANONYMOUS))
        failure->cause = bucket->denial;
}

static bool means_taken(const Exchange *exchange) {
    return exchange->status == 409 &&
           same_text(exchange_header(exchange, "x-ms-error-code"), "BlobAlreadyExists");
}

static bool shows_directory(const Exchange *exchange) {
    return same_text(exchange_header(exchange, "x-ms-resource-type"), "directory") ||
           same_text(exchange_header(exchange, "x-ms-meta-hdi_isfolder"), "true");
}

typedef struct {
    const Bucket *bucket;
    const char *key;
    const Parts *content;
    uint64_t nonce; // keeps the blocks apart from those of any other upload
} BlockUpload;

typedef struct {
    char text[48];
} BlockId;

// An id is base64, which any 24 hexadecimal digits are.
static BlockId block_id(const BlockUpload *upload, size_t index) {
    BlockId id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64 "%08zx", upload->nonce, index);
    return id;
}

static bool describe_block(void *context, size_t index, Exchange *exchange, Error *error) {
    (void)error;
    const BlockUpload *upload = context;
    exchange->method = "PUT";
    address_blob(upload->bucket, upload->key, exchange);
    encode_query(&exchange->url, "blockid", block_id(upload, index).text);
    encode_query(&exchange->url, "comp", "block");
    parts_give(upload->content, index, exchange);
    return true;
}

// "Latest" also finds a block that is committed already, so the request can be repeated.
static bool describe_block_list(void *context, size_t index, Exchange *exchange, Error *error) {
    (void)index, (void)error;
    const BlockUpload *upload = context;
    Buffer xml = {0};
    buffer_append_text(&xml, "<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>");
    for (size_t i = 0; i < parts_count(upload->content); i++)
        buffer_printf(&xml, "<Latest>%s</Latest>", block_id(upload, i).text);
    buffer_append_text(&xml, "</BlockList>");
    rope_adopt(&exchange->own_content, &xml);
    exchange->method = "PUT";
    exchange->content = &exchange->own_content;
    address_blob(upload->bucket, upload->key, exchange);
    encode_query(&exchange->url, "comp", "blocklist");
    exchange_add_header(exchange, "content-type", "application/xml");
    return true;
}

// There is no abort: the service itself discards blocks that are never committed.
static bool upload_in_blocks(Bucket *bucket, const char *key, Parts *content, Error *error) {
    BlockUpload upload = {bucket, key, content};
    return random_fill(&upload.nonce, sizeof upload.nonce, error) &&
           parts_send(content, (Calls){bucket, 0, describe_block, NULL, &upload}, error) &&
           calls_run(&(Calls){bucket, 1, describe_block_list, NULL, &upload}, error);
}

const Service AZURE_SERVICE = {.title = "Azure",
                               .variable_prefix = "azure_",
                               .condition = "If-None-Match",
                               .token_header = TOKEN_HEADER,
                               .largest_upload = LIMIT_AZURE_UPLOAD_BYTES,
                               .page_format = &page_format,
                               .known_failures = known_failures,
                               .configure = azure_configure,
                               .fetch_credentials = azure_fetch_token,
                               .ask_about_object = address_blob,
                               .ask_for_page = ask_for_page,
                               .ask_to_upload = ask_to_upload,
                               .sign = azure_authorize,
                               .diagnose = diagnose,
                               .means_taken = means_taken,
                               .shows_directory = shows_directory,
                               .upload_in_parts = upload_in_blocks};
