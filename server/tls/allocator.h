/* Shields OpenSSL from a moment without memory, and notices a longer lack. OpenSSL may crash if
 * an allocation fails as it sets itself up. Later it may blame a certificate or a key, or carry on
 * with a context that lacks a part. It also gives each SSL pages of its own. */
#pragma once

#include "base/sparse.h"

#include <openssl/types.h>

/* Call it before any other use of OpenSSL. */
void tls_watch_allocations(void);

/* Whether an allocation has failed on this thread since the last call. */
bool tls_take_memory_failure(void);

/* SSL_new. The struct itself, which is mostly zeros, is put in `pages` if possible; otherwise they
 * are empty. SSL_free frees them. */
SSL *tls_new_in_pages(SSL_CTX *context, struct sparse *pages);
