// Words the advice for each kind of error that has any.
#include "sqlite/host.h"

#include "sqlite/api.h"

#include <string.h>

// NULL if there is none, or no memory for it.
static char *advice_for(const Error *error, const char *table) {
    switch (error->kind) {
    case ERROR_ABSENT:
        return strcmp(error->subject, SUBJECT_TABLE) == 0
                   ? sqlite3_mprintf("To make one, run the likes of SELECT lance_create(uri, 'id "
                                     "INTEGER PRIMARY KEY, body TEXT')")
                   : NULL;
    case ERROR_NO_MEM_WAL:
        return sqlite3_mprintf(
            "The module lance changes rows without it. It changes what other programs can do with "
            "the table: lancedb, which calls it \"RTE\", then refuses some queries and writes. See "
            "\"Turning MemWAL on\" in the manual before you use lance_enable_mem_wal");
    case ERROR_CLAIM_LOST:
        return sqlite3_mprintf(
            "To take the shard back, run SELECT lance_flush(%Q, %Q) or open a new connection",
            table, error->subject);
    case ERROR_FOREIGN_ROWS:
        return sqlite3_mprintf(
            "To fence that writer and flush them, run SELECT lance_flush(%Q, %Q), "
            "or SELECT lance_flush(%Q, 'all') for every such shard",
            table, error->subject, table);
    case ERROR_NEEDS_SHARD:
        return sqlite3_mprintf("Choose the shard: create the virtual table with shard='UUID', or "
                               "give each row a _shard_id. lance_shards lists those that exist");
    case ERROR_SCHEMA_CHANGED:
        return sqlite3_mprintf(
            "DROP the virtual table and CREATE it again. Committed rows are kept");
    case ERROR_TRANSACTION_FULL:
        return sqlite3_mprintf("Commit in smaller parts, or raise max_transaction_size");
    case ERROR_CONFLICT:
        return sqlite3_mprintf("Run the transaction again");
    case ERROR_HIDDEN_ROWS:
        return sqlite3_mprintf("lance_repair brings them back. To see them first, give lance_rows "
                               "each sstable_uri of lance_sstables");
    case ERROR_BACKUP_UNFINISHED:
        return sqlite3_mprintf("Let lance_backup finish, or go back to the backup before with "
                               "lance_repair");
    default:
        return NULL;
    }
}

void advice_add(Error *error, const char *table) {
    char *advice = advice_for(error, table ? table : "table");
    if (advice) // and the kind goes, so that it is not added twice
        fail(error, "%s. %s", error->message, advice);
    sqlite3_free(advice);
}
