/* The TLS transport, for either side of a connection. */
#pragma once

#include "base/sparse.h"
#include "front/io/socket.h"

#include <openssl/types.h>

/* Puts the socket under TLS. Takes `ssl`, which is in its accept or connect state, even if memory
 * runs out. `pages` hold it, or are empty. `on_failure` is called at most once, with the socket
 * broken. */
bool tls_start(struct socket *socket, SSL *ssl, struct sparse pages,
               void (*on_failure)(struct socket *socket, const char *cause));

/* Saves memory if the socket is under TLS and has been quiet. Call it in each sweep. */
void tls_sweep(struct socket *socket, int64_t now_ms);

/* NULL unless the socket is under TLS. It may be used until the next sweep. */
SSL *tls_ssl_of(const struct socket *socket);
/* Whether the handshake is over. */
bool tls_is_ready(const struct socket *socket);
