// Adds a version to a table, by Lance's protocol for stores that have put-if-absent. Nothing is
// ever deleted: the files of a commit that failed or lost are left to Lance's cleanup.
#pragma once

#include "table/commit/next_version.h"

// Refuses a table that we cannot commit to: for its flags or fields, because a commit of another
// kind is staged, or because a catalog might own its versions and the user has not ruled that out.
MUST_USE bool commit_check(Manifest *base, bool no_catalog, Error *error);

// ERROR_TAKEN means that another writer made that version, or for version 1 any version: the caller
// reads the table again and recomputes. After any other failure the message says if the version may
// exist all the same.
//
// A cleanup can free a version's name, so a successful put does not prove a win. `*is_latest` says
// that it was one. Otherwise later versions exist, and the caller must look for its change in them.
MUST_USE bool commit(Store *store, Change *change, bool *is_latest, Error *error);

// Waits a little longer after each lost race, and fails after too many in a row.
MUST_USE bool commit_wait_to_retry(Store *store, unsigned *lost_races, Error *error);
