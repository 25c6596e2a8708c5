/* Runs the server's own loops and connections, with one client on a socket pair. All runs on the
 * calling thread and no timer fires, so an input always takes the same course. */
#pragma once

#include "fuzz.h"

/* Call this once. Below /e, a handler answers with all that it can see of the request. */
void rig_open(void);

void rig_connect(void);

/* The server reads the piece at once. With `holds`, no handler starts until a later call. */
void rig_send(struct bytes piece, bool holds);

/* The generation retires and the next takes over. After a crash, no handler that is held starts. */
void rig_retire(bool has_crashed);

/* The client shuts its side. Returns all answers, without what may rightly differ between runs:
 * dates, request ids and 100 Continue. */
struct buffer rig_finish(void);

/* The answers to a client that sends all its bytes in one piece. */
struct buffer rig_answers_to(struct bytes requests);
