// Opens a page of each layout. On failure the page is only fit to be freed.
#pragma once

#include "format/lance_file/read/pages/page.h"

// Chunks of a few KiB that are decoded whole, for narrow values.
MUST_USE bool mini_block_open(Decoding *decoding, const Pb__MiniBlockLayout *layout,
                              StoredPage *page, Error *error);

// Each value after its levels.
MUST_USE bool full_zip_open(const Pb__FullZipLayout *layout, StoredPage *page, Error *error);

// One value throughout, or none.
MUST_USE bool constant_open(Decoding *decoding, const Pb__ConstantLayout *layout, StoredPage *page,
                            Error *error);
