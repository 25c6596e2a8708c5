/* Accepts connections, on the first loop, and gives each to the loop that has the fewest. */
#pragma once

#include "net/network.h"

/* Sets network.acceptor, before the loops run. Returns 0 or a libuv error. */
int acceptor_open(struct network *network);

/* Only the first loop may call these two. Both do nothing for NULL. */
/* Pauses, resumes or closes, as the network's state now demands. */
void acceptor_review(struct acceptor *acceptor);
void acceptor_close(struct acceptor *acceptor);

/* Call this after the first loop has ended. */
void acceptor_free(struct acceptor *acceptor);
