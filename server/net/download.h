/* Sends a response's file. Only the loop may call these, for a connection that is DOWNLOADING. */
#pragma once

#include "net/connection.h"

/* Returns whether the connection is now lent or closed. */
bool download_step(struct connection *connection);

/* Call this when Timeout has passed. True if the next step will try one more write, even though the
 * socket has reported no room. */
bool download_try_again(struct connection *connection);
