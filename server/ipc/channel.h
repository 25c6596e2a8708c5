/* Messages over a stream socket, a line of JSON each, without ever blocking. */
#pragma once

#include "base/buffer.h"
#include "ipc/json.h"

#include <uv.h>

struct channel {
    /* Set these first. A callback may close the channel. */
    void (*on_message)(struct channel *channel, json_t *message);
    void (*on_end)(struct channel *channel); /* or NULL. No more input comes; sending may work */
    void (*before_reading)(void);            /* or NULL */
    size_t limit; /* a longer line ends the input, as does a line that is not JSON */

    uv_poll_t poll;
    int fd;
    struct buffer input, output;
    bool ended, closed;
};

/* Takes `fd`, also on failure. Returns 0 or a libuv error. */
int channel_open(struct channel *channel, uv_loop_t *loop, int fd);

/* Takes the message. Does nothing if the other side has gone. */
void channel_send(struct channel *channel, json_t *message);

/* Blocks until all is sent, for a second at most without progress. */
void channel_flush(struct channel *channel);

/* Delivers what has arrived already, without waiting for the loop. */
void channel_drain(struct channel *channel);

/* `on_closed` gets the `poll` member, and may free the channel. */
void channel_close(struct channel *channel, uv_close_cb on_closed);
