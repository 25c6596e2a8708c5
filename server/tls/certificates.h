/* Gives a context a host's certificates and keys, or says what is wrong with them. */
#pragma once

#include "tls/credentials.h"

#include <openssl/ssl.h>

/* Gives the dates on which they expire, as tls->certificates. */
bool certificates_use(SSL_CTX *context, const struct tls_config *tls,
                      const struct credentials *credentials, int64_t expiries_ms[MAX_CERTIFICATES],
                      struct diagnostics *diag);

/* OpenSSL's reason for the first of this thread's errors, which it then forgets. */
const char *openssl_reason(void);
