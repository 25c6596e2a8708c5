/* The part of a response's body that has come from the generation and has yet to go to the client:
 * a queue of bytes in memory and of ranges of one file. Only the loop may call these. */
#pragma once

#include "front/connection/budget.h"

struct output {
    struct front_loop *loop;
    void (*on_change)(struct output *output); /* a job on the file has ended, or `error` is set */
    struct holder holder;
    struct list chunks;
    struct list borrowing; /* in the loop's `borrowers`, or in no list */
    uint64_t size;
    uint64_t used;        /* taken from the queue so far */
    int64_t overhead;     /* counted as memory while the queue is not empty */
    int fd;               /* or -1 */
    struct file_job *job; /* while a disk thread has the file; or NULL */
    const char *error;    /* why the rest cannot be sent; or NULL */
};

void output_init(struct output *output, struct front_loop *loop,
                 void (*on_change)(struct output *output));
/* Empties the queue, and closes the file. The output may be used again. */
void output_clear(struct output *output);

/* Counts other memory that is held for as long as the queue is. `bytes` may be negative. */
static inline void output_add_overhead(struct output *output, int64_t bytes) {
    output->overhead += bytes;
    if (!list_empty(&output->chunks))
        budget_charge(output->loop, &output->holder, bytes);
}

/* Takes `fd` if there is room for one more download. */
bool output_set_file(struct output *output, int fd, int64_t spooled_bytes);
/* These three are false when memory runs out. */
bool output_add(struct output *output, const char *data, size_t size, struct arena *arena);
/* Adds bytes without a copy. They must stay where they are until outputs_copy_borrowed. */
bool output_borrow(struct output *output, const char *data, size_t size);
bool output_add_range(struct output *output, uint64_t offset, uint64_t size);

/* Copies what the loop's outputs have left of borrowed bytes. */
void outputs_copy_borrowed(struct front_loop *loop);

/* Lists the bytes at the start of the queue, as far as they are in memory and up to `*size`, which
 * becomes their number. Returns how many pieces there are. */
int output_peek(const struct output *output, struct iovec *pieces, int most, size_t *size);
/* Drops bytes that output_peek has listed. */
void output_use(struct output *output, size_t size);

/* For a queue that begins with a range of the file. */
/* Reads up to that much of it into memory. If false, wait for `on_change`. */
bool output_read_file(struct output *output, size_t most);
/* Has a disk thread write some of it to the socket. Write nothing else there until `job` is NULL
 * again. */
void output_send_file(struct output *output, struct socket *socket);
