/* Passes events between the dispatcher and a request that streams or is suspended. */
#pragma once

#include "servlet/request/async_context.h"

/* ---- The dispatcher's side. Any thread; none of these blocks. ---- */

/* Returns the current state. Unless `output` is NULL, the pieces written so far move to that list,
 * and the caller must free them. */
struct async_state async_poll(struct async_context *async, struct list *output);
void async_set_write_blocked(struct async_context *async, bool write_blocked);

/* Asks for a keep-alive comment in an event stream. In an encoded stream the comment comes as a
 * piece. Otherwise this returns false, and the dispatcher must send the comment itself. */
bool async_comment(struct async_context *async);

/* Adds to the request's body. */
void async_deliver(struct async_context *async, const void *data, size_t size);

/* Ends the request's body, which is whole if `status` is 0. */
void async_end_input(struct async_context *async, int status, const char *cause, size_t size);

/* Interrupts a suspended request with the code `why`. EG_ESTOPPING also ends an event stream that
 * is not suspended. EG_ECLOSED says that the connection is done with this request. */
void async_interrupt(struct async_context *async, int why);

/* Answers in the module's place, or ends its stream. */
void async_take_over(struct async_context *async, struct refusal refusal);

/* Call this from the `finish` of the request's task. */
void async_task_ended(struct async_context *async);

/* Whether the request was interrupted, and eg_finish has still not been called. */
bool async_awaits_finish(struct async_context *async);

/* Call this once the state `is_done`. The context's own memory is in the request's arena. */
void async_close(struct async_context *async);

/* ---- The module's side ---- */

/* Under the guard: a filter or handler has failed after eg_suspend. Sends its error response. */
void async_fail(struct async_context *async);

/* Answers 500 for a suspended request that cannot finish after a crash. It never gets `is_done`. */
void async_abandon(struct async_context *async);

/* Unlocks, notifies the dispatcher, and submits any callback or encoder task that is due. The async
 * context may be gone afterwards, unless the caller is the handler or has yet to finish the
 * request. */
void async_unlock(struct async_context *async);

/* For eg_finish: revokes the handle, and wakes the threads that wait in a call on the request. The
 * async context may be gone afterwards. */
void async_finish(struct async_context *async);

/* Under the lock: answers 504 after a timeout and 503 otherwise, or ends the stream. */
void async_answer_interrupted(struct async_context *async);
