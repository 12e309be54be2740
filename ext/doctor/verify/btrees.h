// Compares a B-tree of the base table with its own directory of pages, and with the rows.
#pragma once

#include "doctor/verify/context.h"

// Any other kind of index is passed over.
MUST_USE bool verify_btree(VerifyContext *context, const Pb__Index *index, Error *error);
