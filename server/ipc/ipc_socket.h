/* Messages over a stream socket, a line of JSON each, without ever blocking. */
#pragma once

#include "base/buffer.h"
#include "ipc/ipc_files.h"
#include "ipc/json.h"

#include <uv.h>

struct ipc_socket {
    /* Set these first. A callback may close the IPC socket. */
    void (*on_message)(struct ipc_socket *ipc, json_t *message);
    void (*on_end)(struct ipc_socket *ipc); /* or NULL. No more input comes; sending may work */
    void (*before_reading)(void);           /* or NULL */
    size_t limit;     /* a longer line ends the input, as does a line that is not JSON */
    bool takes_files; /* if not, the kernel closes any descriptor that is sent here */

    uv_poll_t poll;
    int fd;
    struct buffer input, output;
    struct buffer files_in, files_out; /* queues of ints */
    size_t files_due;                  /* of `files_in`, for the message being delivered */
    bool is_stalled;                   /* see ipc_retry */
    bool ended, closed;
};

/* Takes `fd`, also on failure. Returns 0 or a libuv error. */
int ipc_open(struct ipc_socket *ipc, uv_loop_t *loop, int fd);

/* Takes the message. Does nothing if the other side has gone. */
void ipc_send(struct ipc_socket *ipc, json_t *message);

/* Takes the message and the files, none of which may be lost. */
void ipc_send_files(struct ipc_socket *ipc, json_t *message, struct ipc_files *files);
/* The kernel limits how many descriptors a user has in transit, and no event tells when there is
 * room again. So whoever sends files must call this periodically. */
void ipc_retry(struct ipc_socket *ipc);

/* For on_message: the files that came with this message. Those that are not taken are closed. */
struct ipc_files ipc_take_files(struct ipc_socket *ipc, const json_t *message);

/* Blocks until all is sent, for a second at most without progress. */
void ipc_flush(struct ipc_socket *ipc);

/* Delivers what has arrived already, without waiting for the loop. */
void ipc_drain(struct ipc_socket *ipc);

/* `on_closed` gets the `poll` member, and may free the IPC socket. */
void ipc_close(struct ipc_socket *ipc, uv_close_cb on_closed);
