// Takes its input as each thing that the object stores parse: a page of a listing, an error, AWS's
// profile files and the output of credential_process.
#include "fuzz.h"
#include "store/backends.h"
#include "store/bucket/page.h"
#include "store/s3/s3.h"

static void as_listing(Bytes input, const PageFormat *format, bool recursive) {
    StoreRequest request = {.recursive = recursive};
    ListingPage page = {0};
    Error error;
    if (page_parse(input, format, recursive ? "" : "t/", &request, &page, &error))
        for (size_t i = 0; i < request.listing.count; i++)
            require(request.listing.exists && request.listing.entries[i].name[0] &&
                    !(recursive && request.listing.entries[i].is_directory));
    store_listing_free(&request.listing);
    buffer_free(&page.next_token);
    buffer_free(&page.last_name);
}

static void as_complaint(Bytes input) {
    Complaint complaint;
    Error error;
    require(complaint_parse(input, &complaint, &error));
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
    if (provider_parse_json(input, true, &credentials, &arena, &error))
        require(!strpbrk(credentials.key_id, "\r\n") && credentials.secret[0] &&
                !(credentials.token && strpbrk(credentials.token, "\r\n")));
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Bytes input = {data, size};
    as_listing(input, &LIST_OBJECTS_FORMAT, size % 2);
    as_listing(input, AZURE_SERVICE.page_format, size % 2);
    as_complaint(input);
    as_credentials(input);
    return 0;
}
