/* Gives OpenSSL an allocator that waits on the main thread, and records its failures. */
#include "tls/allocator.h"

#include "base/must.h"

#include <openssl/crypto.h>

static _Thread_local bool has_failed;

/* A loop must not wait, and a load waits in vain only once. */
static void *reallocate(void *old, size_t size, const char *file, int line) {
    (void)file, (void)line;
    void *memory = realloc(old, size);
    if (memory || size == 0)
        return memory;
    if (!has_failed && gettid() == getpid())
        memory = realloc_retrying(old, size);
    has_failed |= !memory;
    return memory;
}

static void *allocate(size_t size, const char *file, int line) {
    return reallocate(NULL, size, file, line);
}

static void release(void *memory, const char *file, int line) {
    (void)file, (void)line;
    free(memory);
}

void tls_watch_allocations(void) {
    CRYPTO_set_mem_functions(allocate, reallocate, release);
}

bool tls_take_memory_failure(void) {
    bool result = has_failed;
    has_failed = false;
    return result;
}
