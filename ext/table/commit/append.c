// Append, which only adds fragments.
#include "table/commit/next_version.h"

bool next_version_as_append(NextVersion *next, Error *error) {
    Pb__Append *append = NEXT_VERSION_OPERATION(next, append, error);
    if (!append)
        return false;
    append->fragments = next->added.items;
    append->n_fragments = next->added.count;
    return true;
}
