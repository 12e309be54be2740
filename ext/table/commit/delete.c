// Delete. As in an Update, each fragment with a new deletion file is named in full, or a Lance
// writer that lost to us would bring the rows back.
#include "table/commit/next_version.h"

bool next_version_as_delete(NextVersion *next, const char *predicate, Error *error) {
    Pb__Delete *deletion = NEXT_VERSION_OPERATION(next, deletion, error);
    if (!deletion)
        return false;
    deletion->updated_fragments = next->changed.items;
    deletion->n_updated_fragments = next->changed.count;
    deletion->removed_fragment_ids = next->removed.items;
    deletion->n_removed_fragment_ids = next->removed.count;
    deletion->predicate = (char *)predicate;
    return true;
}
