/* With IORING_SETUP_DEFER_TASKRUN the kernel moves a socket's bytes only within the functions here.
 * So at any other time a plain recv on the same socket gets the bytes that follow its input.
 *
 * The loop sleeps here, and the uring watches libuv's epoll. The other way round would need the
 * uring's eventfd, which some kernels signal tens of milliseconds late. */
#include "front/io/uring.h"

#include "base/private_fds.h"

#include <errno.h>
#include <liburing.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    SUBMISSIONS = 256, /* more than this take another system call */
    COMPLETIONS = 1024,
    BUFFERS = 128,
    BUFFER_GROUP = 0,
};

struct uring {
    struct io_uring_buf free_buffers[BUFFERS]; /* shared with the kernel, at the start of a page */
    char buffers[BUFFERS][URING_BUFFER_BYTES];
    struct {
        uint16_t size, next; /* `next` is as in uring_input */
    } filled[BUFFERS];
    struct io_uring ring;
    int epoll_fd;
    struct completion polling;
    bool is_polling;
};

/* ---- Buffers ---- */

static void offer_buffer(struct uring *uring, int buffer) {
    struct io_uring_buf_ring *free_buffers = (void *)uring->free_buffers;
    io_uring_buf_ring_add(free_buffers, uring->buffers[buffer], URING_BUFFER_BYTES,
                          (unsigned short)buffer, BUFFERS - 1, 0);
    io_uring_buf_ring_advance(free_buffers, 1);
}

static void add_to_input(struct uring *uring, struct uring_input *input, unsigned buffer,
                         int size) {
    uring->filled[buffer].size = (uint16_t)(size > 0 ? size : 0);
    uring->filled[buffer].next = 0;
    *(input->first ? &uring->filled[input->last - 1].next : &input->first) = (uint16_t)(buffer + 1);
    input->last = (uint16_t)(buffer + 1);
}

size_t uring_take(struct uring *uring, struct uring_input *input, char *to, size_t room) {
    size_t size = 0;
    for (int buffer;
         (buffer = input->first - 1) >= 0 && uring->filled[buffer].size <= room - size;) {
        memcpy(to + size, uring->buffers[buffer], uring->filled[buffer].size);
        size += uring->filled[buffer].size;
        input->first = uring->filled[buffer].next;
        offer_buffer(uring, buffer);
    }
    return size;
}

/* ---- Running ---- */

static void complete_all(struct uring *uring) {
    struct io_uring_cqe *entry;
    unsigned head, count = 0;
    io_uring_for_each_cqe (&uring->ring, head, entry) {
        struct completion *completion = io_uring_cqe_get_data(entry);
        if (entry->flags & IORING_CQE_F_BUFFER)
            add_to_input(uring, &completion->input, entry->flags >> IORING_CQE_BUFFER_SHIFT,
                         entry->res);
        if (completion)
            completion->run(completion, entry->res, !(entry->flags & IORING_CQE_F_MORE));
        count++;
    }
    io_uring_cq_advance(&uring->ring, count);
}

bool uring_has_results(const struct uring *uring) {
    return IO_URING_READ_ONCE(*uring->ring.sq.kflags) & IORING_SQ_TASKRUN;
}

static bool has_work_left(const struct uring *uring) {
    return io_uring_sq_ready(&uring->ring) > 0 || io_uring_cq_has_overflow(&uring->ring);
}

/* A submission fails only while the kernel is short of memory, and is then repeated. A kernel may
 * give only some of its results in one call. */
void uring_run(struct uring *uring) {
    for (int calls = 0; has_work_left(uring) || (calls < 8 && uring_has_results(uring)); calls++) {
        io_uring_submit_and_get_events(&uring->ring);
        complete_all(uring);
    }
}

/* ---- Operations ---- */

static struct io_uring_sqe *next_entry(struct uring *uring) {
    if (io_uring_sq_space_left(&uring->ring) == 0)
        uring_run(uring);
    return io_uring_get_sqe(&uring->ring);
}

void uring_receive(struct uring *uring, int fd, struct completion *completion) {
    struct io_uring_sqe *entry = next_entry(uring);
    io_uring_prep_recv_multishot(entry, fd, NULL, 0, 0);
    io_uring_sqe_set_data(entry, completion);
    entry->flags = IOSQE_BUFFER_SELECT;
    entry->buf_group = BUFFER_GROUP;
}

void uring_send(struct uring *uring, int fd, const char *data, size_t size,
                struct completion *completion) {
    struct io_uring_sqe *entry = next_entry(uring);
    io_uring_prep_send(entry, fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
    io_uring_sqe_set_data(entry, completion);
}

void uring_watch(struct uring *uring, int epoll_fd, struct completion *completion) {
    struct io_uring_sqe *entry = next_entry(uring);
    io_uring_prep_poll_multishot(entry, epoll_fd, POLLIN);
    io_uring_sqe_set_data(entry, completion);
}

void uring_cancel(struct uring *uring, struct completion *completion) {
    struct io_uring_sqe *entry = next_entry(uring);
    io_uring_prep_cancel(entry, completion, 0);
    io_uring_sqe_set_data(entry, NULL);
}

static void on_polled(struct completion *completion, int result, bool is_last) {
    (void)result, (void)is_last;
    container_of(completion, struct uring, polling)->is_polling = false;
}

enum loop_wait uring_wait(struct uring *uring, int timeout_ms) {
    if (!uring->is_polling) {
        struct io_uring_sqe *entry = next_entry(uring);
        io_uring_prep_poll_add(entry, uring->epoll_fd, POLLIN);
        io_uring_sqe_set_data(entry, &uring->polling);
        uring->is_polling = true;
    }
    struct __kernel_timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000LL};
    io_uring_submit_and_wait_timeout(&uring->ring, &(struct io_uring_cqe *){NULL}, 1,
                                     timeout_ms < 0 ? NULL : &timeout, NULL);
    bool has_results = io_uring_cq_ready(&uring->ring) > 0;
    complete_all(uring);
    return has_results && uring->is_polling ? WAIT_WOKEN : WAIT_NEEDS_POLL;
}

/* ---- Its life ---- */

/* Returns 0 or -errno. */
static int open_ring(struct uring *uring) {
    struct io_uring_params wanted = {
        .cq_entries = COMPLETIONS,
        .flags = IORING_SETUP_CQSIZE | IORING_SETUP_SUBMIT_ALL | IORING_SETUP_SINGLE_ISSUER |
                 IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_TASKRUN_FLAG};
    private_fds_begin();
    int error = io_uring_queue_init_params(SUBMISSIONS, &uring->ring, &wanted);
    uring->ring.ring_fd = error ? -1 : uring->ring.ring_fd;
    private_fd_add(uring->ring.ring_fd);
    private_fds_end();
    return error;
}

/* Valgrind 3.19 lets no other thread run while one waits in a uring. */
static bool is_under_valgrind(void) {
    const char *preloaded = getenv("LD_PRELOAD");
    return preloaded && strstr(preloaded, "vgpreload_core");
}

struct uring *uring_new(struct loop *loop) {
    if (is_under_valgrind()) {
        errno = ENOTSUP;
        return NULL;
    }
    struct uring *uring =
        mmap(NULL, sizeof *uring, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (uring == MAP_FAILED)
        return NULL;
    struct io_uring_buf_reg buffers = {
        .ring_addr = (uintptr_t)uring->free_buffers, .ring_entries = BUFFERS, .bgid = BUFFER_GROUP};
    int error = open_ring(uring);
    if (!error)
        error = io_uring_register_buf_ring(&uring->ring, &buffers, 0);
    if (!error) /* a seccomp filter may allow the calls above and forbid this one */
        error = io_uring_get_events(&uring->ring);
    if (error) {
        uring_free(uring);
        errno = -error;
        return NULL;
    }

    for (int buffer = 0; buffer < BUFFERS; buffer++)
        offer_buffer(uring, buffer);
    uring->epoll_fd = uv_backend_fd(&loop->uv);
    uring->polling.run = on_polled;
    return uring;
}

void uring_free(struct uring *uring) {
    private_fd_remove(uring->ring.ring_fd);
    if (uring->ring.ring_fd >= 0)
        io_uring_queue_exit(&uring->ring);
    munmap(uring, sizeof *uring);
}
