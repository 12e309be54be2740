// Reads the numbers of a writer's version.
#include "table/describe/release.h"

#include "util/text.h"

#include <stdlib.h>
#include <string.h>

bool lance_release_of(const Pb__WriterVersion *writer, LanceRelease *release) {
    *release = (LanceRelease){0};
    if (!writer || strcmp(writer->library, "lance") != 0 || !is_digit(writer->version[0]))
        return false;
    char *rest;
    release->major = strtoul(writer->version, &rest, 10);
    if (*rest == '.')
        release->minor = strtoul(rest + 1, &rest, 10);
    if (*rest == '.')
        release->patch = strtoul(rest + 1, NULL, 10);
    return true;
}
