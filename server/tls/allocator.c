/* Gives OpenSSL an allocator that waits on the main thread, and records its failures. */
#include "tls/allocator.h"

#include "base/must.h"

#include <openssl/ssl.h>

static _Thread_local bool has_failed;
static _Thread_local struct sparse *wanted_pages; /* for the next block of a page or more */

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
    if (!wanted_pages || !sparse_allocate(wanted_pages, size))
        return reallocate(NULL, size, file, line);
    void *memory = wanted_pages->memory;
    wanted_pages = NULL;
    return memory;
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

/* Any block but the SSL itself might be shared with other connections, and must not be packed. */
SSL *tls_new_in_pages(SSL_CTX *context, struct sparse *pages) {
    *pages = (struct sparse){0};
    wanted_pages = pages;
    SSL *ssl = SSL_new(context);
    wanted_pages = NULL;
    if ((void *)ssl != pages->memory)
        *pages = (struct sparse){0};
    return ssl;
}
