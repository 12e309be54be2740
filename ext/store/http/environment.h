// The host's variables and the small files that they name. They are read again for each batch of
// requests, which costs microseconds, so a host that rotates its keys needs to tell us nothing.
#pragma once

#include "util/arena.h"
#include "util/buffer.h"

// A copy, since what getenv returned may be gone by the time that a slow request is tried again.
typedef struct {
    const char **entries; // NAME=value, without the empty ones and the space around a value
    size_t count;
    Arena *memory; // holds the copy, and takes whatever is worked out from it
} Environment;

MUST_USE bool environment_load(Environment *environment, Arena *memory, Error *error);

// The value of the first of these names, separated by spaces, that is set, or NULL. A name in upper
// case must match exactly. One in lower case is an option of Lance's, which takes it in any case.
const char *setting(const Environment *environment, const char *names);

static inline const char *setting_or(const Environment *environment, const char *names,
                                     const char *otherwise) {
    const char *value = setting(environment, names);
    return value ? value : otherwise;
}

// The spellings that Lance takes for true. `value` may be NULL.
bool means_true(const char *value);

static inline bool setting_is_on(const Environment *environment, const char *names) {
    return means_true(setting(environment, names));
}

// Leaves `count` alone if `text` is NULL.
MUST_USE bool setting_count(const char *name, const char *text, long most, long *count,
                            Error *error);

// Lance would take a variable as vague as ENDPOINT for the store's address. It may as well belong
// to another program, so requests with credentials go neither there nor anywhere else.
MUST_USE bool setting_refuse_vague(const Environment *environment, const char *vague,
                                   const char *proper, Error *error);

// Appends each variable that starts with `prefix`.
void environment_append(const Environment *environment, const char *prefix, Buffer *out);

// The content of a file, without the space around it and with a NUL after it. A leading ~/ stands
// for HOME. ERROR_ABSENT if there is none, or if it is `optional` and may not be read.
MUST_USE bool environment_read_file(const Environment *environment, const char *path, bool optional,
                                    Bytes *content, Error *error);
// The same for a file that holds one token.
MUST_USE bool environment_read_token(const Environment *environment, const char *path,
                                     const char **token, Error *error);
