// A full-text index that covers no rows. Lance takes its tokenizer, and scans the rows with that.
#pragma once

#include "format/lance_file/write/data_file.h"

#define TEXT_INDEX_FILE "metadata.lance"
#define TEXT_INDEX_SETTING "params" // the key of the tokenizer in that file's schema metadata

MUST_USE bool text_index_write(const char *tokenizer, DataFileVersion version, Rope *out,
                               Error *error);
