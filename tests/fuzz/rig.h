/* Joins the front of front_rig.h to a real dispatcher by a real channel, with one client on a
 * socket pair. The dispatcher and the handlers run on the calling thread too. */
#pragma once

#include "fuzz.h"

/* Call this once. Below /e, a handler answers with all that it can see of the request. */
void rig_open(void);

void rig_connect(void);

/* The server reads the piece at once. With `holds`, no handler starts until a later call. */
void rig_send(struct bytes piece, bool holds);

/* The client shuts its side. Returns all answers, without what may rightly differ between runs:
 * dates, request ids and 100 Continue. */
struct buffer rig_finish(void);

/* The answers to a client that sends all its bytes in one piece. */
struct buffer rig_answers_to(struct bytes requests);
