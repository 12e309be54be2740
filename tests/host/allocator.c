#include "allocator.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the allocators underneath have these names
#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __interceptor_##name
size_t __sanitizer_get_current_allocated_bytes(void);

// The leak check excuses the dynamic linker by the caller of malloc, and here that is always us.
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
    return "leak:ld-linux";
}
#else
#define REAL(name) __libc_##name
#endif
void *REAL(malloc)(size_t), *REAL(calloc)(size_t, size_t), *REAL(realloc)(void *, size_t);
// NOLINTEND(bugprone-reserved-identifier)

// The sanitizer allocates before it is ready to check anything.
#define EARLY __attribute__((no_sanitize("address", "undefined")))
#define REPLACES __attribute__((visibility("default"))) EARLY

static atomic_size_t countdown;
static atomic_bool failed;
static _Thread_local bool is_spared;

void allocator_fail_at(size_t number) {
    countdown = number;
    failed = false;
}

bool allocator_has_failed(void) {
    return failed;
}

EARLY static bool fails(void) {
    size_t left = is_spared ? 0 : countdown;
    while (left && !atomic_compare_exchange_weak(&countdown, &left, left - 1))
        continue;
    if (left != 1)
        return false;
    errno = ENOMEM;
    failed = true;
    return true;
}

#ifdef __SANITIZE_ADDRESS__
size_t allocator_in_use(void) {
    return __sanitizer_get_current_allocated_bytes();
}

// The sanitizer asks this of each new thread, and ends the process if it fails.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
REPLACES int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
    int (*real)(pthread_t, pthread_attr_t *);
    is_spared = true;
    *(void **)&real = dlsym(RTLD_NEXT, "pthread_getattr_np");
    int code = real(thread, attributes);
    is_spared = false;
    return code;
}

#define COUNTED(pointer) (pointer)
#define UNCOUNT(pointer)
#else
static atomic_size_t in_use;

void __libc_free(void *); // NOLINT(bugprone-reserved-identifier)

size_t allocator_in_use(void) {
    return in_use;
}

static void *counted(void *pointer) {
    in_use += malloc_usable_size(pointer);
    return pointer;
}

#define COUNTED(pointer) counted(pointer)
#define UNCOUNT(pointer) (in_use -= malloc_usable_size(pointer))

REPLACES void free(void *pointer) {
    UNCOUNT(pointer);
    __libc_free(pointer);
}
#endif

REPLACES void *malloc(size_t size) {
    return fails() ? NULL : COUNTED(REAL(malloc)(size));
}

REPLACES void *calloc(size_t count, size_t size) {
    return fails() ? NULL : COUNTED(REAL(calloc)(count, size));
}

REPLACES void *realloc(void *pointer, size_t size) {
    if (fails())
        return NULL;
    UNCOUNT(pointer);
    return COUNTED(REAL(realloc)(pointer, size));
}
