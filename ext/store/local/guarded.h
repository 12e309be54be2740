// The system calls that take a path. On a confined host the kernel follows no link for them: we
// resolve a link ourselves, check where it leads, and go there without following any. So a link
// that appears after a check cannot lead out of the roots. Otherwise each is the plain call.
#pragma once

#include "store/roots.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

// The errno of a path that leaves the roots, as openat2 has it.
#define OUTSIDE_THE_ROOTS EXDEV

// A path is absolute and has no "." or "..". Read without links, it lies inside the roots or on the
// way to one. Each function sets errno if it fails.

// Returns a descriptor, or -1. On a confined host, O_NOFOLLOW holds for every part of the path.
int guarded_open(const Roots *roots, const char *path, int flags);
DIR *guarded_opendir(const Roots *roots, const char *path);
MUST_USE bool guarded_stat(const Roots *roots, const char *path, struct stat *status);
MUST_USE bool guarded_mkdir(const Roots *roots, const char *path);
bool guarded_unlink(const Roots *roots, const char *path);
// `from` and `to` lie in one directory.
MUST_USE bool guarded_link(const Roots *roots, const char *from, const char *to);
MUST_USE bool guarded_rename(const Roots *roots, const char *from, const char *to);

// Keeps errno.
void close_quietly(int file);
