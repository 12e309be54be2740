// Every bound on input. Most keep a damaged file or a faulty server from taking all memory or time.
// docs/reference.md lists those that ordinary use meets; a refusal names the one that was passed.
#pragma once

#include <stddef.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

#define LIMIT_PATH_BYTES (4 * KIB)
#define LIMIT_LISTING_ENTRIES ((size_t)20 * 1000 * 1000)
#define LIMIT_DIRECTORY_DEPTH ((size_t)64)

#define LIMIT_MANIFEST_BYTES (4 * GIB)              // a table manifest, which is read in windows
#define LIMIT_MESSAGE_BYTES (64 * MIB)              // one protobuf message that is decoded whole
#define LIMIT_DECODED_MESSAGE_BYTES (512 * MIB)     // the memory that such a message may take
#define LIMIT_SMALL_FILE_BYTES MIB                  // tags, branches, hints, profile files
#define LIMIT_REF_NAME_BYTES KIB                    // of a tag or a branch
#define LIMIT_BASE_PATHS ((size_t)1000)             // in all the versions of a table
#define LIMIT_ROW_ID_RUNS ((size_t)4 * 1000 * 1000) // that lance_check compares with each other
#define LIMIT_MEM_WAL_DIR_ID_BYTES ((size_t)64)

#define LIMIT_DELETION_FILE_BYTES (513 * MIB) // a bitmap of all 2^32 offsets takes just over 512
#define LIMIT_ARROW_DELETED_ROWS ((size_t)10 * 1000 * 1000) // Lance changes to a bitmap far sooner

#define LIMIT_SCHEMA_DEPTH ((size_t)32)
#define LIMIT_SCHEMA_FIELDS ((size_t)100 * 1000)
#define LIMIT_FIXED_ROW_BYTES (16 * MIB) // fixed-width values, which even a row of NULLs takes up
#define LIMIT_NULL_FILL_BYTES (4 * GIB)  // that one column_append_nulls may add to one buffer

#define LIMIT_VECTOR_DEPTH ((size_t)8)   // fixed-size lists directly inside each other
#define LIMIT_MESSAGE_DEPTH ((size_t)64) // in the description of a page's encoding

// Reading Lance files, where a few bytes can declare billions of values.
#define LIMIT_ROW_BYTES GIB         // the selected columns of one row, decoded
#define LIMIT_PIECE_BYTES GIB       // what must be decoded whole: a chunk, a dictionary, a value
#define LIMIT_HELD_PIECES_BYTES GIB // those of all the columns that one scan has open
#define LIMIT_CHUNK_VALUES ((size_t)1024 * 1024)
#define LIMIT_PAGE_LEVELS ((size_t)1024 * 1024 * 1024) // in a page of one value throughout
#define LIMIT_STORED_JSON_DEPTH ((size_t)1000)

#define LIMIT_JSON_DEPTH ((size_t)64)
#define LIMIT_JSON_TEXT_BYTES GIB // one value read as JSON; by default SQLite takes none so long
#define LIMIT_JSON_NULL_BYTES (256 * MIB) // in one value, where `null` can stand for megabytes

#define LIMIT_BTREE_PAGES ((size_t)1000 * 1000)       // a larger index is not used
#define LIMIT_MAPPED_KEYS ((size_t)100 * 1000 * 1000) // beyond this, each look-up reads storage
#define LIMIT_JOIN_BYTES (256 * MIB)      // of one table's rows, which joins hold in memory
#define LIMIT_ROW_CACHE_BYTES (128 * MIB) // kept for one table between statements

#define LIMIT_IMPORT_ROW_BYTES (64 * MIB)      // as the file spells it
#define LIMIT_IMPORT_HEADER_LINE ((size_t)100) // the last that may be a CSV file's header

#define LIMIT_TRANSACTION_BYTES (2 * GIB) // the most that max_transaction_size may be
#define LIMIT_MEMTABLE_BYTES GIB          // the most that max_memtable_size may be
#define LIMIT_WAL_ENTRY_BYTES (4 * GIB)
#define LIMIT_UNFLUSHED_BYTES (4 * GIB) // replayed from the WAL at once

// These count over a whole Arrow stream or file. A slot is unbacked when its batch has no bit of
// buffer for it, as in an array of the null type. Filled bytes are the nulls of missing fields.
#define LIMIT_DECOMPRESSED_BYTES (2 * GIB)
#define LIMIT_ARROW_UNBACKED_SLOTS ((size_t)64 * 1024)
#define LIMIT_ARROW_FILLED_BYTES (2 * GIB)

#define LIMIT_S3_UPLOAD_BYTES (5 * GIB) // what one PUT can carry
#define LIMIT_AZURE_UPLOAD_BYTES (5000 * MIB)
#define LIMIT_REPLY_BYTES (16 * MIB) // a page of a listing, or any other XML from an object store
#define LIMIT_LISTING_PAGES ((size_t)200 * 1000)
#define LIMIT_OBJECT_KEY_BYTES KIB // S3's own
#define LIMIT_LISTING_BYTES (2 * GIB)
#define LIMIT_REQUESTS_AT_ONCE ((size_t)64) // in flight for one batch
#define LIMIT_IDLE_CONNECTIONS ((size_t)128)
#define LIMIT_ROLE_CHAIN ((size_t)8) // AWS roles, linked by source_profile
#define LIMIT_CREDENTIAL_PROCESS_SECONDS 120
