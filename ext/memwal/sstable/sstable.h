// Writes a MemTable as an SSTable: a Lance table of one fragment, with its key index and filter.
#pragma once

#include "format/lance_file/write/data_file.h"
#include "store/store.h"

// `directory` is a fresh key, and `schema` ends with _tombstone. On success every file is durable.
// Nothing is published: that is done by listing the directory in the shard manifest.
MUST_USE bool sstable_write(Store *store, const char *directory, const Schema *schema,
                            const Batch *batches, size_t batch_count, DataFileVersion version,
                            Error *error);
