/* Receives and sends for many sockets in one system call, through io_uring. Only the loop may call
 * these. */
#pragma once

#include "loop/loop.h"

enum {
    URING_BUFFER_BYTES = 2048
};

struct uring;

/* What a receive has brought, in the uring's buffers. All zero is nothing. */
struct uring_input {
    uint16_t first, last; /* each is a buffer's index + 1 */
};

/* Takes an operation's results. `result` is a count or -errno. `run` can be called within any of
 * the functions below, so it should only take note. */
struct completion {
    void (*run)(struct completion *completion, int result, bool is_last);
    struct uring_input input;
};

/* NULL, with errno, if the kernel lacks or forbids what this needs. */
struct uring *uring_new(struct loop *loop);
void uring_free(struct uring *uring);

/* Each of these four takes effect in the next uring_run. */
/* Adds to the completion's input whenever bytes come. Ends with -ENOBUFS if no buffer is free. */
void uring_receive(struct uring *uring, int fd, struct completion *completion);
/* Completes in that run, with as much as the socket took. */
void uring_send(struct uring *uring, int fd, const char *data, size_t size,
                struct completion *completion);
/* Has a result each time that an epoll gets an event, whether or not that is ever taken. */
void uring_watch(struct uring *uring, int epoll_fd, struct completion *completion);
/* Has a receive or a watch end soon. */
void uring_cancel(struct uring *uring, struct completion *completion);

/* Moves whole buffers of the input to `to`, as many as fit. Returns the number of bytes. */
size_t uring_take(struct uring *uring, struct uring_input *input, char *to, size_t room);

/* Whether uring_run would find results. */
bool uring_has_results(const struct uring *uring);
/* Submits what is waiting, and runs the completions that there are. */
void uring_run(struct uring *uring);
/* Likewise, but first waits until there is a result, or libuv has an event, or that much time has
 * passed. A negative time is no limit. */
enum loop_wait uring_wait(struct uring *uring, int timeout_ms);
