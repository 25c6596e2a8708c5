/* A response's body on its way through a module's encoder. No loop calls these, but encoding_free.
 */
#pragma once

#include "servlet/request/async_context.h"

/* Offers the response to that encoder. `*encoding` is set if it takes it. */
int encoding_begin(struct eg_request *request, const struct interception *interception,
                   long long size, struct encoding **encoding);
void encoding_free(struct encoding *encoding);

/* Takes over the encoding. A body in memory or a small file is replaced at once; a large file
 * becomes a stream. After an error, which is logged, the response is unfit to be sent. */
int encoding_take_body(struct eg_request *request, struct encoding *encoding);

/* ---- For an async context that has one, outside its lock. A failure cuts the stream. ---- */

/* Takes over the piece, and passes all of it on. */
int encoding_write(struct async_context *async, struct piece *piece);
/* Passes on an event stream's comment, unless a line is half written. */
void encoding_comment(struct async_context *async);
/* Passes on some more of the file. If none is left, or there is none, it ends the stream. */
void encoding_continue(struct async_context *async);
