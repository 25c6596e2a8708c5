/* OpenSSL's context for each host, and choosing one in a handshake. Constant once they are made. */
#pragma once

#include "tls/credentials.h"

#include <openssl/ssl.h>

/* All zero is a server without TLS, which OpenSSL then costs no memory. */
struct tls_contexts {
    const struct config *config;
    SSL_CTX *first; /* that a handshake begins in; NULL if there is none */
    struct host_context {
        SSL_CTX *context;                      /* NULL without a certificate */
        int64_t expiries_ms[MAX_CERTIFICATES]; /* of its own certificates; else 0 */
    } * hosts;                                 /* as config.hosts */
};

/* What a connection's SSL has as its application data. */
struct tls_choice {
    struct host_key host_key;
    const struct host_config *host; /* once the client has named it */
};

/* Reports all that is wrong. Needs tls_contexts_free either way. */
bool tls_contexts_make(struct tls_contexts *contexts, const struct config *config,
                       const struct credentials *credentials, struct diagnostics *diag);
/* For a process that may read the files itself. */
bool tls_contexts_load(struct tls_contexts *contexts, const struct config *config,
                       struct diagnostics *diag);
void tls_contexts_warn_of_expiry(const struct tls_contexts *contexts);
void tls_contexts_free(struct tls_contexts *contexts);
