/* Writes an exchange's response to its socket, as HTTP/1. */
#pragma once

#include "front/exchange/exchange.h"

/* Starts as all zero. What is left to send is `head`, `size_line`, output, and then `ending`. */
struct writer {
    struct input head; /* an interim or the final one */
    struct input size_line, ending;
    uint64_t chunk_left; /* of the output that `size_line` has announced */
    size_t turn_bytes;   /* sent since the socket last yielded */
    char digits[20];
    bool is_chunked, has_last_chunk;

    /* Set with the final head. */
    bool keeps_alive;
    bool ends_by_close; /* so until the body is whole, every close is a reset */
};

/* Sends what the socket takes. True once all has gone that the exchange will ever have. */
bool writer_step(struct writer *writer, struct exchange *exchange);
