// Every bound on input. docs/guarantees.md lists them; a refusal names the one that was passed.
#pragma once

#include <stddef.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define LIMIT_PATH_BYTES (4 * KIB)
#define LIMIT_LISTING_ENTRIES ((size_t)20 * 1000 * 1000)
#define LIMIT_DIRECTORY_DEPTH ((size_t)64)

#define LIMIT_MANIFEST_BYTES (4 * GIB)          // a table manifest, which is read in windows
#define LIMIT_MESSAGE_BYTES (64 * MIB)          // one protobuf message that is decoded whole
#define LIMIT_DECODED_MESSAGE_BYTES (512 * MIB) // the memory that such a message may take
#define LIMIT_SMALL_FILE_BYTES MIB              // tags, branches, hints, profile files

#define LIMIT_SCHEMA_DEPTH ((size_t)32)
#define LIMIT_SCHEMA_FIELDS ((size_t)100 * 1000)

#define LIMIT_WAL_ENTRY_BYTES (4 * GIB)
#define LIMIT_UNFLUSHED_BYTES (4 * GIB)    // replayed from the WAL of one shard
#define LIMIT_MEMTABLE_BYTES GIB           // the most that max_memtable_size may be
#define LIMIT_TRANSACTION_BYTES (2 * GIB)  // the most that max_transaction_size may be
#define LIMIT_DECOMPRESSED_BYTES (2 * GIB) // all the compressed buffers of one Arrow file

#define LIMIT_JSON_DEPTH ((size_t)64)
