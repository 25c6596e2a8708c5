/* Who the client is, if a proxy may stand between it and the server. */
#pragma once

#include "servlet/request/request.h"

/* Whether the client itself is on this machine. Any thread. */
bool peer_is_local(const struct eg_request *request);

/* The name of a header that a proxy has added, or NULL. */
const char *peer_proxy_header(const struct eg_request *request);
/* The same, but NULL if a module has called eg_set_peer. */
const char *peer_unread_proxy_header(const struct eg_request *request);

/* Undoes eg_set_peer, for a request that has just been forwarded. */
void peer_reset(struct eg_request *request);
