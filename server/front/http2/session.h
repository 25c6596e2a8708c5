/* HTTP/2 on a connection: many exchanges at once. */
#pragma once

#include "front/http2/state.h"

/* Makes HTTP/2 the connection's protocol. */
void http2_open(struct connection *connection);
