// The one walk over the index, data and deletion files that a manifest refers to. Blobs are not
// among them, since only rows name those.
#pragma once

#include "table/fragments.h"
#include "table/paths.h"

typedef enum {
    REFERENCE_DATA, // an overlay too
    REFERENCE_DELETION,
    REFERENCE_INDEX_DIRECTORY,
    REFERENCE_INDEX_FILE,
    REFERENCE_NOT_UNDERSTOOD, // a deletion file of a later format, which has no `place`
} ReferenceKind;

// It lasts until the visitor returns.
typedef struct {
    ReferenceKind kind;
    FilePlace place;              // its name is never NULL, but is not checked
    uint64_t size;                // 0 when the manifest records none
    bool may_be_absent;           // an index's directory, where it holds nothing of its own
    const Pb__Fragment *fragment; // one of these two is set
    const Pb__Index *index;
} Reference;

// It must not read from the manifest's file.
typedef bool ReferenceVisitor(void *context, const Reference *reference, Error *error);

// Fails if the manifest is damaged or the visitor fails.
MUST_USE bool references_walk(Manifest *manifest, ReferenceVisitor *visit, void *context,
                              Error *error);
// The same without the fragments for which `skip`, if not NULL, is true.
MUST_USE bool references_walk_unless(Manifest *manifest, FragmentFilter *skip,
                                     ReferenceVisitor *visit, void *context, Error *error);
