/* Joins an HTTP/2 stream to its exchange. */
#pragma once

#include "front/http2/state.h"

/* NULL when memory runs out. */
struct h2_stream *h2_stream_new(struct session *session, int32_t id);
/* Frees the stream, and resets it with that code if it is open. Not from nghttp2's callbacks. */
void h2_stream_close(struct h2_stream *stream, uint32_t error_code);

/* Does what is due, and may close the stream. Not from nghttp2's callbacks. */
void h2_stream_review(struct h2_stream *stream);
/* Enforces its timeouts, likewise. False if its head is overdue, which holds up the session. */
bool h2_stream_sweep(struct h2_stream *stream, int64_t now_ms);

/* Logs a request that is answered with a reset instead of a status. */
void h2_stream_note_reset(struct h2_stream *stream, struct refusal refusal);

/* nghttp2's callback, which puts a DATA frame in the loop's `frames`. */
int h2_stream_send_data(nghttp2_session *library, nghttp2_frame *frame, const uint8_t *header,
                        size_t size, nghttp2_data_source *source, void *context);
