/* The dispatcher's end of an async context, for a request that streams or is suspended. Only the
 * dispatcher may call these, unless a comment says otherwise. */
#pragma once

#include "dispatch/state.h"

/* On the handler's thread. NULL when memory runs out. */
struct stream *stream_new(struct call *call);

/* Does what is due, and returns the call once the module is done with it. False if the ring is
 * full. */
bool stream_step(struct call *call);

/* Takes a message of the front about the request's body, or a credit. */
void stream_take(struct call *call, struct message *message);

/* Sends the comments that keep silent event streams open, and notes which calls are paced. */
void streams_sweep(struct dispatcher *dispatcher, int64_t now_ms);

void streams_log_unfinished(struct dispatcher *dispatcher);

/* Frees the call too, in this turn. */
void stream_close(struct call *call);
