// The process's cache of credentials.
#include "store/http/credentials.h"

#include "store/http/encoding.h"
#include "store/http/shared.h"
#include "util/calendar.h"
#include "util/text.h"

#include <poll.h>

enum {
    KNOWN_IDENTITIES = 32,
    RENEWAL_MARGIN_SECONDS = 300,
    RENEWAL_PAUSE_SECONDS = 30, // after one that failed
    WAIT_MILLISECONDS = 5,
};

typedef struct {
    Buffer identity;
    Credentials credentials;
    Arena memory;
    int64_t renew_at;
    unsigned fetched_in; // the process whose thread is fetching, as shared_lock names it
} Entry;

static Entry entries[KNOWN_IDENTITIES];
static size_t next_entry;

bool credentials_check(const Credentials *credentials, Error *error) {
    return (fits_in_header(credentials->key_id) && fits_in_header(credentials->secret) &&
            fits_in_header(credentials->token)) ||
           fail(error, "the credentials hold a line break or another control character");
}

void credentials_depend_on(CredentialSource *source, const char *text) {
    buffer_append(&source->identity, text ? text : "", text ? strlen(text) + 1 : 1);
}

static bool copy_credentials(Credentials from, Arena *arena, Credentials *to) {
    const char **texts[] = {&from.key_id, &from.secret, &from.token};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i] && !(*texts[i] = arena_copy(arena, bytes_of_text(*texts[i]))))
            return false;
    *to = from;
    return true;
}

// Needs the lock. NULL if the identity is new and there is no room for it.
static Entry *entry_for(Bytes identity, unsigned process) {
    for (Entry *entry = entries; entry < entries + KNOWN_IDENTITIES; entry++)
        if (bytes_equal(buffer_bytes(&entry->identity), identity))
            return entry;
    for (size_t i = 0; i < KNOWN_IDENTITIES; i++) {
        Entry *entry = &entries[next_entry++ % KNOWN_IDENTITIES];
        if (entry->fetched_in == process)
            continue;
        buffer_free(&entry->identity);
        arena_free(&entry->memory);
        *entry = (Entry){0};
        buffer_append(&entry->identity, identity.data, identity.size);
        return entry->identity.failed ? NULL : entry;
    }
    return NULL;
}

static bool still_serves(const Entry *entry, const Credentials *refused) {
    const Credentials *known = &entry->credentials;
    return instant_now().seconds < known->expires &&
           !(same_text(known->secret, refused->secret) && same_text(known->token, refused->token));
}

static void keep(Entry *entry, const Credentials *fresh) {
    arena_reset(&entry->memory);
    if (!copy_credentials(*fresh, &entry->memory, &entry->credentials))
        entry->credentials = (Credentials){0};
    int64_t half = (fresh->expires - instant_now().seconds) / 2;
    entry->renew_at =
        fresh->expires - (half < RENEWAL_MARGIN_SECONDS ? half : RENEWAL_MARGIN_SECONDS);
}

// The entry, if there is one, is marked as being fetched by us.
static bool renew(const CredentialSource *source, Entry *entry, Arena *arena,
                  Credentials *credentials, Error *error) {
    Credentials fresh;
    bool ok = source->fetch(source->context, &fresh, error) && credentials_check(&fresh, error);
    shared_lock();
    if (entry)
        entry->fetched_in = 0;
    if (entry && ok) {
        keep(entry, &fresh);
    } else if (entry && !error_ends_query(error) && still_serves(entry, credentials)) {
        entry->renew_at = instant_now().seconds + RENEWAL_PAUSE_SECONDS;
        ok = copy_credentials(entry->credentials, arena, &fresh);
    }
    shared_unlock();
    if (ok)
        *credentials = fresh;
    return ok;
}

static bool obtain(const CredentialSource *source, Arena *arena, Credentials *credentials,
                   Error *error) {
    while (interrupt_check(source->interrupt, error)) {
        unsigned process = shared_lock();
        Entry *entry = entry_for(buffer_bytes(&source->identity), process);
        bool busy = entry && entry->fetched_in == process;
        bool reused = entry && still_serves(entry, credentials) &&
                      (busy || instant_now().seconds < entry->renew_at);
        bool copied = reused && copy_credentials(entry->credentials, arena, credentials);
        if (entry && !reused)
            entry->fetched_in = process;
        shared_unlock();
        if (reused)
            return copied || fail_no_memory(error);
        if (!busy)
            return renew(source, entry, arena, credentials, error);
        poll(NULL, 0, WAIT_MILLISECONDS);
    }
    return false;
}

bool credentials_obtain(CredentialSource *source, Arena *arena, Credentials *credentials,
                        Error *error) {
    bool ok = buffer_check(&source->identity, error) && obtain(source, arena, credentials, error);
    buffer_free(&source->identity);
    return ok;
}
