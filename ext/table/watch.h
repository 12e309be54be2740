// Notices that a version is no longer the table's latest, in one round of requests whose cost does
// not grow with the table's history. Whether its successor exists proves nothing: a cleanup can
// delete that one and keep a tagged version.
#pragma once

#include "table/snapshot.h"

enum {
    TABLE_WATCH_REQUESTS = 3
};

// A zeroed one watches nothing.
typedef struct {
    Version version;
    VersionKey key, next_key;
    StoreInfo info;      // tells it from a file of the same name in a table that was made again
    StoreInfo directory; // of `_versions`, before it was listed; zero if it must be listed again
    bool lacks_staged;   // the listing is known to have had no staged manifest
} TableWatch;

// Opens the latest version as snapshot_open does, and starts to watch it.
MUST_USE bool table_watch_open(Store *store, TableWatch *watch, Snapshot **snapshot, Error *error);

// Finds the latest version, whose number is 0 if there is none, and watches it without opening it.
MUST_USE bool table_watch_latest(Store *store, TableWatch *watch, Error *error);
bool table_watch_is_of(const TableWatch *watch, const Snapshot *snapshot);
// Opens the version of a watch that holds. False, and no error, where it has gone since.
bool table_watch_open_known(Store *store, const TableWatch *watch, Snapshot **snapshot);

// Fills up to TABLE_WATCH_REQUESTS requests, and returns how many.
size_t table_watch_ask(const TableWatch *watch, StoreRequest *requests);
// Frees the requests. False also where they failed, or leave a doubt.
bool table_watch_holds(const TableWatch *watch, StoreRequest *requests);
// Both of those, where there is nothing else to ask.
bool table_watch_check(Store *store, const TableWatch *watch);
