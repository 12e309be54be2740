// Takes its input as each thing that the S3 store parses: a page of a listing, an error, the two
// profile files and the output of credential_process.
#include "fuzz.h"
#include "store/s3/credential_process.h"
#include "store/s3/profile.h"
#include "store/s3/xml.h"

static void as_listing(Bytes input, bool recursive) {
    StoreRequest request = {.recursive = recursive};
    ListingPage page = {0};
    Error error;
    if (s3_parse_listing(input, recursive ? "" : "t/", &request, &page, &error))
        for (size_t i = 0; i < request.listing.count; i++)
            require(request.listing.exists && request.listing.entries[i].name[0] &&
                    !(recursive && request.listing.entries[i].is_directory));
    store_listing_free(&request.listing);
    buffer_free(&page.next_token);
}

static void as_complaint(Bytes input) {
    Complaint complaint;
    Error error;
    require(s3_parse_complaint(input, &complaint, &error));
    for (const char *at = complaint.message; *at; at++)
        require(*at >= ' ' && *at <= '~');
}

static void as_credentials(Bytes input) {
    Arena arena = {0};
    Error error;
    Profile profile = {0};
    require(profile_parse(input, PROFILE_CONFIG_FILE, "work", &profile, &arena, &error) &&
            profile_parse(input, PROFILE_CREDENTIALS_FILE, "default", &profile, &arena, &error) &&
            profile_parse(input, PROFILE_SERVICES, "work", &profile, &arena, &error));
    require(!profile.region || (profile.found && !strchr(profile.region, '\n')));
    Credentials credentials;
    int64_t expires;
    if (credential_process_parse(input, &credentials, &expires, &arena, &error))
        require(!strpbrk(credentials.access_key, "\r\n") && credentials.secret_key[0] &&
                !(credentials.session_token && strpbrk(credentials.session_token, "\r\n")));
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Bytes input = {data, size};
    as_listing(input, size % 2);
    as_complaint(input);
    as_credentials(input);
    return 0;
}
