// Overwrite, which makes a table.
#include "table/commit/next_version.h"

bool next_version_as_overwrite(NextVersion *next, const Schema *schema, const char *data_version,
                               bool stable_row_ids, Error *error) {
    Pb__Overwrite *overwrite = NEXT_VERSION_OPERATION(next, overwrite, error);
    if (!overwrite)
        return false;
    Pb__Manifest *message = &next->message;
    message->fields = overwrite->fields = schema->messages;
    message->n_fields = overwrite->n_fields = schema->message_count;
    message->reader_flags = message->writer_flags = stable_row_ids ? FLAG_STABLE_ROW_IDS : 0;
    next->data_version = data_version;
    return true;
}
