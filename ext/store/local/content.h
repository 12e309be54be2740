// Takes bytes into an open file, and on to the disk.
#pragma once

#include "store/local/files.h"

// Writes the request's content to a new, empty file. A failure goes into the request's error.
bool content_write(int file, StoreRequest *request, bool will_sync);

// Lets the disk work while we go on; the sync that follows reports any failure.
void content_start_writeback(int file);
// Sets errno if it fails.
MUST_USE bool content_sync(int file);
