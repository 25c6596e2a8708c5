/* An SSL_CTX for each virtual host, chosen by SNI in the handshake. Constant once created. */
#pragma once

#include "tls/allocator.h"
#include "tls/credentials.h"

#include <openssl/ssl.h>

/* A zeroed struct means no TLS, and OpenSSL then uses no memory. */
struct tls_contexts {
    const struct config *config;
    SSL_CTX *first; /* every handshake begins in this; NULL without TLS */
    struct host_context {
        SSL_CTX *context;                      /* NULL without a certificate */
        int64_t expiries_ms[MAX_CERTIFICATES]; /* 0 if the certificates are inherited */
    } * hosts;                                 /* parallel to config.hosts */
};

/* The application data of a connection's SSL during its handshake. Once that is set to NULL, the
 * connection needs neither the contexts nor their config, and may outlive both. */
struct tls_choice {
    const struct tls_contexts *contexts;
    struct host_key host_key;
    const struct host_config *host; /* set once the ClientHello has arrived */
};

/* Creates the contexts, and reports every error. Call tls_contexts_free even if it fails. */
bool tls_contexts_make(struct tls_contexts *contexts, const struct config *config,
                       const struct credentials *credentials, struct diagnostics *diag);
/* credentials_read and tls_contexts_make, for a process that may read the files itself. */
bool tls_contexts_load(struct tls_contexts *contexts, const struct config *config,
                       struct diagnostics *diag);
void tls_contexts_warn_of_expiry(const struct tls_contexts *contexts);
void tls_contexts_free(struct tls_contexts *contexts);

/* A new SSL in the accept state, which borrows `choice`. NULL if memory runs out. `pages` is set as
 * by tls_new_in_pages. */
SSL *tls_accept(struct tls_choice *choice, struct sparse *pages);
