/* Passes a response's body through a module's encoder, such as gzip. A loop may call only
 * encoding_free. */
#pragma once

#include "servlet/request/async_context.h"

/* Offers the response to that interceptor's encoder. `*encoding` is NULL if the encoder
 * declines. */
int encoding_begin(struct eg_request *request, const struct interception *interception,
                   long long size, struct encoding **encoding);
void encoding_free(struct encoding *encoding);

/* Owns the encoding from here on. A body in memory, a small file or one whose output is cached is
 * replaced at once; any other file becomes a stream. A refusal must be sent in place of the
 * response. */
struct refusal encoding_take_body(struct eg_request *request, struct encoding *encoding);

/* ---- For an encoded stream, outside the async context's lock. A failure cuts it. ---- */

/* Encodes and queues the whole piece, and frees it. */
int encoding_write(struct async_context *async, struct piece *piece);
/* Encodes and queues an event stream's comment, unless a line is half written. */
void encoding_comment(struct async_context *async);
/* Encodes and queues more of the file. If none is left, or there is no file, it ends the stream. */
void encoding_continue(struct async_context *async);
