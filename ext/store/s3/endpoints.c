// The rules for AWS's host names, and the settings that replace them.
#include "store/s3/endpoints.h"

#include "store/http/encoding.h"
#include "util/text.h"

typedef struct {
    const char *region_prefix;
    const char *domain;
    const char *dual_stack_domain; // of services other than S3
} Partition;

static const Partition *partition_of(const char *region) {
    static const Partition partitions[] = {
        {"cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
        {"eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
        {"us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
        {"us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
        {"us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
        {"eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
        {"", "amazonaws.com", "api.aws"},
    };
    const Partition *partition = partitions;
    while (!text_starts_with(region, partition->region_prefix))
        partition++;
    return partition;
}

bool region_is_valid(const char *region) {
    size_t length =
        strspn(region, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return length > 0 && length < REGION_SIZE && !region[length];
}

// Credentials are good in one partition only, and a name may be another's bucket in the next.
const char *endpoints_region(const Endpoints *endpoints, const Bucket *bucket) {
    const char *chosen = endpoints->region, *learnt = bucket->facts.region;
    if (!chosen)
        return learnt[0] ? learnt : "us-east-1";
    bool follows =
        learnt[0] && !endpoints->region_is_fixed && partition_of(learnt) == partition_of(chosen);
    return follows ? learnt : chosen;
}

static const char *first_of(const char *first, const char *second, const char *third) {
    return first ? first : second ? second : third;
}

// AWS_ENDPOINT and ENDPOINT_URL are Lance's, so AWS's switch for its own settings leaves them on.
static bool choose_urls(Endpoints *endpoints, const Environment *environment,
                        const Profile *profile, Error *error) {
    const char *lances = setting(environment, "aws_endpoint endpoint_url");
    if (means_true(setting_or(environment, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                              profile->ignore_endpoints))) {
        endpoints->s3 = lances;
        return true;
    }
    const char *s3 = setting_or(environment, "aws_endpoint_url_s3 aws_endpoint_url", lances);
    // Going on would send requests that were meant for a private store to AWS.
    if (!s3 && profile->services && !profile->services_found)
        return fail(error, "the profile has services = %s, but the config file has no such section",
                    profile->services);
    endpoints->s3 = first_of(s3, profile->s3_endpoint_url, profile->endpoint_url);
    endpoints->sts = first_of(setting(environment, "aws_endpoint_url_sts aws_endpoint_url"),
                              profile->sts_endpoint_url, profile->endpoint_url);
    return true;
}

static Addressing read_addressing(const Environment *environment, const Profile *profile) {
    const char *chosen =
        setting(environment, "aws_virtual_hosted_style_request virtual_hosted_style_request");
    if (chosen)
        return means_true(chosen) ? ADDRESSING_VIRTUAL : ADDRESSING_PATH;
    if (same_text(profile->addressing_style, "virtual"))
        return ADDRESSING_VIRTUAL;
    return same_text(profile->addressing_style, "path") ? ADDRESSING_PATH : ADDRESSING_AUTO;
}

static bool is_virtual_hosted(const Endpoints *endpoints, const char *name) {
    if (endpoints->addressing != ADDRESSING_AUTO)
        return endpoints->addressing == ADDRESSING_VIRTUAL;
    // A name with a dot would not match the wildcard in AWS's certificate.
    return !endpoints->s3 && !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")];
}

// AWS's own tools refuse the same combinations.
static bool check_variants(const Endpoints *endpoints, const Bucket *bucket, Error *error) {
    if (endpoints->s3 && (endpoints->fips || endpoints->dual_stack || endpoints->accelerate))
        return fail(error, "%s cannot be combined with an endpoint of your own",
                    endpoints->fips         ? "AWS_USE_FIPS_ENDPOINT"
                    : endpoints->dual_stack ? "AWS_USE_DUALSTACK_ENDPOINT"
                                            : "use_accelerate_endpoint");
    if (endpoints->fips && endpoints->region && text_starts_with(endpoints->region, "cn-"))
        return fail(error, "AWS_USE_FIPS_ENDPOINT: the region %s has no such endpoint",
                    endpoints->region);
    if (endpoints->accelerate && (endpoints->fips || !is_virtual_hosted(endpoints, bucket->name)))
        return fail(error,
                    "use_accelerate_endpoint needs the bucket in the host name, and no FIPS");
    if (setting_is_on(&bucket->environment, "aws_s3_express s3_express") ||
        (!endpoints->s3 && text_ends_with(bucket->name, "--x-s3")))
        return fail_unsupported(error, "directory buckets (S3 Express) are not supported");
    return true;
}

bool endpoints_load(Endpoints *endpoints, const Bucket *bucket, const Profile *profile,
                    Error *error) {
    const Environment *environment = &bucket->environment;
    *endpoints = (Endpoints){
        .region = setting_or(environment, "aws_region aws_default_region", profile->region),
        .region_is_fixed = setting(environment, "aws_region") != NULL,
        .addressing = read_addressing(environment, profile),
        .fips = means_true(setting_or(environment, "AWS_USE_FIPS_ENDPOINT", profile->use_fips)),
        .dual_stack = means_true(
            setting_or(environment, "AWS_USE_DUALSTACK_ENDPOINT", profile->use_dual_stack)),
        .accelerate = means_true(profile->use_accelerate)};
    if (endpoints->region && !region_is_valid(endpoints->region))
        return fail(error, "'%s' is not the name of a region", endpoints->region);
    if (!choose_urls(endpoints, environment, profile, error) ||
        !check_variants(endpoints, bucket, error))
        return false;
    return endpoints->s3 ? http_check_endpoint(&bucket->http, endpoints->s3, "AWS_ENDPOINT_URL",
                                               environment->memory, &endpoints->s3, error)
                         : setting_refuse_vague(environment, "ENDPOINT", "AWS_ENDPOINT_URL", error);
}

// Lance wants a virtual-hosted endpoint to name the bucket already. Only AWS's host names show
// whether one does: taking minio.corp for the bucket "minio" would let a key choose the bucket.
static bool names_bucket(const char *host, const char *name) {
    if (!text_starts_with(host, name))
        return false;
    const char *rest = host + strlen(name);
    return (text_starts_with(rest, ".s3.") || text_starts_with(rest, ".s3-")) &&
           (text_ends_with(rest, ".amazonaws.com") || text_ends_with(rest, ".amazonaws.com.cn") ||
            text_ends_with(rest, ".amazonaws.eu"));
}

static void append_aws_host(const Endpoints *endpoints, const char *region, Buffer *url) {
    const char *stack = endpoints->dual_stack ? ".dualstack" : "";
    if (endpoints->accelerate)
        buffer_printf(url, "s3-accelerate%s", stack);
    else
        buffer_printf(url, "s3%s%s.%s", endpoints->fips ? "-fips" : "", stack, region);
    buffer_printf(url, ".%s", partition_of(region)->domain);
}

void endpoints_s3_url(const Endpoints *endpoints, const Bucket *bucket, const char *key,
                      Buffer *url) {
    const char *base = endpoints->s3 ? endpoints->s3 : "https://";
    const char *host = (const char *)url_authority(base).data;
    bool in_host = is_virtual_hosted(endpoints, bucket->name);
    buffer_append(url, base, (size_t)(host - base));
    if (in_host && !names_bucket(host, bucket->name))
        buffer_printf(url, "%s.", bucket->name);
    if (endpoints->s3)
        buffer_append_text(url, host);
    else
        append_aws_host(endpoints, endpoints_region(endpoints, bucket), url);
    if (!in_host)
        buffer_printf(url, "/%s", bucket->name);
    if (in_host || key)
        buffer_append_u8(url, '/');
    if (key) {
        encode_path(url, bucket->prefix);
        encode_path(url, key);
    }
}

bool endpoints_sts_url(const Endpoints *endpoints, const Bucket *bucket, const char **url,
                       Error *error) {
    Arena *memory = bucket->environment.memory;
    const char *endpoint,
        *region = endpoints->region ? endpoints->region : endpoints_region(endpoints, bucket);
    const Partition *partition = partition_of(region);
    // The ordinary endpoints of GovCloud are those for FIPS.
    bool marked =
        endpoints->fips && (endpoints->dual_stack || !text_starts_with(region, "us-gov-"));
    if (!endpoints->sts)
        *url =
            arena_printf(memory, "https://sts%s.%s.%s/", marked ? "-fips" : "", region,
                         endpoints->dual_stack ? partition->dual_stack_domain : partition->domain);
    else if (http_check_endpoint(&bucket->http, endpoints->sts, "AWS_ENDPOINT_URL_STS", memory,
                                 &endpoint, error))
        *url = arena_printf(memory, "%s/", endpoint);
    else
        return false;
    return *url || fail_no_memory(error);
}
