/* HTTP/1 on a connection: one exchange at a time. */
#pragma once

#include "front/connection/connection.h"
#include "http/status_codes.h"

/* Makes HTTP/1 the connection's protocol. */
void http1_open(struct connection *connection);

/* Likewise, only to send that refusal. */
void http1_refuse_connection(struct connection *connection, struct refusal refusal);
