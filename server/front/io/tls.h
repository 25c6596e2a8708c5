/* The TLS transport, for either side of a connection. */
#pragma once

#include "front/io/socket.h"

#include <openssl/types.h>

/* Puts the socket under TLS. Takes `ssl`, which is in its accept or connect state, even if memory
 * runs out. `on_failure` is called at most once, with the socket broken. */
bool tls_start(struct socket *socket, SSL *ssl,
               void (*on_failure)(struct socket *socket, const char *cause));

/* NULL unless the socket is under TLS. */
SSL *tls_ssl_of(const struct socket *socket);
/* Whether the handshake is over. */
bool tls_is_ready(const struct socket *socket);
