/* Reads a request on the loop, up to the point where a handler or a refusal answers it. */
#pragma once

#include "net/connection.h"

/* Starts an exchange on an idle connection. */
void reader_begin(struct connection *connection);

/* Drops the exchange, whose bytes are all still in the input, and makes the connection idle. */
void reader_forget(struct connection *connection);

/* Each uses what it can of the input, and returns false if it needs more. */
bool reader_head(struct connection *connection, struct input *input);
bool reader_admitted(struct connection *connection, const struct input *input);
bool reader_body(struct connection *connection, struct input *input);

/* Whether reader_take has something to take: bytes, or the end of an HTTP/2 stream's body. */
static inline bool reader_has_more(const struct connection *connection, const struct input *input) {
    return input->size > 0 || (connection->is_h2_stream && connection->input_ended);
}

/* Passes at most `most` bytes of the input to the parser, which stores them as the body. */
struct refusal reader_take(struct connection *connection, struct input *input, size_t most);

/* Answers now and closes, since where the next request would start is unknown. */
void reader_refuse(struct connection *connection, struct refusal refusal);
