/* The events of a request that streams or is suspended, from the protocol and from the module. */
#pragma once

#include "servlet/request/async_context.h"

/* ---- The protocol's side. Any thread; none of these blocks. ---- */

/* Unless `output` is NULL, the pieces written so far move there, for the caller to free. */
struct async_state async_poll(struct async_context *async, struct list *output);
void async_set_write_blocked(struct async_context *async, bool write_blocked);

/* Asks for a comment in an event stream. False if the protocol is to send that itself. In an
 * encoded stream it comes as a piece. */
bool async_comment(struct async_context *async);

/* Empties `bytes` into the body, which a refusal ends too. */
void async_deliver(struct async_context *async, struct buffer *bytes, bool is_last,
                   struct refusal refusal);

/* Tells a suspended request `why`. EG_ESTOPPING also ends an event stream that is not suspended,
 * and EG_ECLOSED says that the connection is done with this request. */
void async_interrupt(struct async_context *async, int why);

/* Answers in the module's place, or ends its stream. */
void async_take_over(struct async_context *async, struct refusal refusal);

/* From the `finish` of the request's task. */
void async_task_ended(struct async_context *async);

/* Whether it was interrupted, and eg_finish has still not been called. */
bool async_awaits_finish(struct async_context *async);

/* Once it is done. Its own memory is the request's. */
void async_close(struct async_context *async);

/* ---- The request's side ---- */

/* Under the guard: a stage has failed after suspending, and the response says so. */
void async_fail(struct async_context *async);

/* Answers 500 for a suspended request that a crash has left unfit to finish. It is never done. */
void async_abandon(struct async_context *async);

/* Unlocks, and has both sides act on what has changed. The async context may be gone afterwards,
 * unless the caller is the handler or has yet to finish the request. */
void async_unlock(struct async_context *async);

/* For eg_finish: revokes the handle, and wakes the threads that wait in a call on the request. The
 * async context may be gone afterwards. */
void async_finish(struct async_context *async);

/* Under the lock: async_take_over, as befits the interruption. */
void async_answer_interrupted(struct async_context *async);
