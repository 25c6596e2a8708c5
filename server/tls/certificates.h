/* Loads a host's certificates and keys into an SSL_CTX, or reports what is wrong with them. */
#pragma once

#include "tls/credentials.h"

#include <openssl/ssl.h>

/* Also fills in `expiries_ms`, in the order of tls->certificates. */
bool certificates_use(SSL_CTX *context, const struct tls_config *tls,
                      const struct credentials *credentials, int64_t expiries_ms[MAX_CERTIFICATES],
                      struct diagnostics *diag);

/* The reason for the first error in this thread's OpenSSL error queue. It clears the queue. */
const char *openssl_reason(void);
