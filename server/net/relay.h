/* The relay is the socket pair through which connections pass from one generation to the next. The
 * supervisor makes it, and every generation has both ends. Retiring generations send, and the
 * serving generation receives as it would accept. While none serves, connections wait in the
 * kernel. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"

#include <stdint.h>

/* All the state that a connection has between two requests. */
struct handover_state {
    union address peer;
    uint32_t served;
    int64_t since_ms;
};

/* Each returns 0 or an errno. After a failure the connection is where it was. */
int relay_send(int relay, int fd, const struct handover_state *handover_state,
               const struct buffer *input);
/* The one exception: if memory runs out, the connection is closed. */
int relay_receive(int relay, int *fd, struct handover_state *handover_state, struct buffer *input);
