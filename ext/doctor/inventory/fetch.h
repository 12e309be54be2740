// One store request for each of many nodes, made in batches of bounded size.
#pragma once

#include "doctor/inventory/file_tree.h"

// Gets each outcome in the order of the nodes, failures too, except those that end the query.
typedef bool (*FetchHandler)(void *context, size_t index, StoreRequest *request, Error *error);

// `shape` gives the operation and its inputs. A directory is always listed, with all below it.
MUST_USE bool fetch_each(const Buffer *nodes, const StoreRequest *shape, FetchHandler handle,
                         void *context, Error *error);
