/* An IPC socket buffers in both directions, so that a side that stalls holds up only itself.
 *
 * Each descriptor travels with one space ahead of its message's line, and the message's "files"
 * says how many there are. */
#include "ipc/ipc_socket.h"

#include "base/fd_passing.h"
#include "base/list.h"
#include "base/must.h"
#include "base/private_fds.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

static void on_event(uv_poll_t *poll, int status, int events);

static void watch(struct ipc_socket *ipc) {
    bool writes = ipc->output.size && !ipc->is_stalled;
    if (!ipc->closed)
        uv_poll_start(&ipc->poll, (ipc->ended ? 0 : UV_READABLE) | (writes ? UV_WRITABLE : 0),
                      on_event);
}

/* ---- Queues of descriptors ---- */

static int first_file(const struct buffer *queue) {
    int fd = LOST_FD;
    if (queue->size)
        memcpy(&fd, queue->data, sizeof fd);
    return fd;
}

static int pop_file(struct buffer *queue) {
    int fd = first_file(queue);
    if (queue->size)
        buffer_consume(queue, sizeof fd);
    return fd;
}

static void close_files(struct buffer *queue, size_t most) {
    for (; most > 0 && queue->size; most--) {
        int fd = pop_file(queue);
        if (fd >= 0)
            private_fd_close(fd);
    }
}

/* ---- Sending ---- */

/* Stands in the output for the next of `files_out`. JSON text never has this byte. */
static const char FILE_MARK = '\1';

/* Sends one descriptor, or the bytes before the next. Returns how much of the output that was. */
static ssize_t send_piece(struct ipc_socket *ipc) {
    const struct buffer *output = &ipc->output;
    const char *mark = ipc->files_out.size ? memchr(output->data, FILE_MARK, output->size) : NULL;
    if (mark != output->data)
        return send(ipc->fd, output->data, mark ? (size_t)(mark - output->data) : output->size,
                    MSG_NOSIGNAL);
    if (!send_with_fd(ipc->fd, first_file(&ipc->files_out)))
        return -1;
    close_files(&ipc->files_out, 1);
    return 1;
}

static void discard_output(struct ipc_socket *ipc) {
    close_files(&ipc->files_out, SIZE_MAX);
    buffer_free(&ipc->files_out);
    buffer_free(&ipc->output);
}

static void write_output(struct ipc_socket *ipc) {
    ssize_t count = 0;
    while (ipc->output.size && (count = send_piece(ipc)) > 0)
        buffer_consume(&ipc->output, (size_t)count);
    ipc->is_stalled = count < 0 && errno == ETOOMANYREFS;
    bool may_pass = errno == EAGAIN || errno == EINTR || errno == ENOBUFS || errno == ENOMEM;
    if (count < 0 && !ipc->is_stalled && !may_pass)
        discard_output(ipc);
}

void ipc_send(struct ipc_socket *ipc, json_t *message) {
    char *line = must(json_dumps(message, JSON_COMPACT));
    json_decref(message);
    if (!ipc->closed) {
        buffer_must_append_string(&ipc->output, line);
        buffer_must_append_string(&ipc->output, "\n");
        write_output(ipc);
        if (ipc->output.size)
            watch(ipc);
    }
    free(line);
}

void ipc_send_files(struct ipc_socket *ipc, json_t *message, struct ipc_files *files) {
    json_put_integer(message, "files", (int64_t)files->count);
    if (!ipc->closed && files->count) {
        buffer_must_append(&ipc->files_out, files->each, files->count * sizeof(int));
        for (; files->count > 0; files->count--)
            buffer_must_append(&ipc->output, &FILE_MARK, 1);
    }
    ipc_files_close(files);
    ipc_send(ipc, message);
}

void ipc_retry(struct ipc_socket *ipc) {
    if (!ipc->is_stalled)
        return;
    write_output(ipc);
    watch(ipc);
}

void ipc_flush(struct ipc_socket *ipc) {
    while (ipc->output.size && !ipc->is_stalled &&
           poll(&(struct pollfd){ipc->fd, POLLOUT, 0}, 1, 1000) > 0)
        write_output(ipc);
}

/* ---- Receiving ---- */

struct ipc_files ipc_take_files(struct ipc_socket *ipc, const json_t *message) {
    struct ipc_files files = {0};
    for (; ipc->files_due > 0; ipc->files_due--)
        ipc_files_add(&files, pop_file(&ipc->files_in));
    files.has_lost_one |= (int64_t)files.count < json_integer_at(message, "files");
    return files;
}

/* False if the other side does not speak the protocol. The first `known` bytes end no line. */
static bool deliver(struct ipc_socket *ipc, size_t known) {
    struct buffer *input = &ipc->input;
    for (const char *end;
         input->size && (end = memchr(input->data + known, '\n', input->size - known)); known = 0) {
        size_t size = (size_t)(end - input->data) + 1;
        json_t *message = size <= ipc->limit ? json_loadb(input->data, size, 0, NULL) : NULL;
        if (!message)
            return false;
        buffer_consume(input, size);
        ipc->files_due =
            MIN((size_t)json_integer_at(message, "files"), ipc->files_in.size / sizeof(int));
        ipc->on_message(ipc, message);
        close_files(&ipc->files_in, ipc->files_due);
        json_decref(message);
    }
    return input->size <= ipc->limit;
}

static ssize_t receive_piece(struct ipc_socket *ipc, char *piece, size_t size) {
    if (!ipc->takes_files)
        return recv(ipc->fd, piece, size, 0);
    int fd;
    ssize_t count = receive_with_fd(ipc->fd, piece, size, &fd);
    if (fd != NO_FD)
        buffer_must_append(&ipc->files_in, &fd, sizeof fd);
    return count;
}

/* False if there was nothing to read. */
static bool read_input(struct ipc_socket *ipc) {
    if (ipc->ended || ipc->closed)
        return false;
    char piece[16384];
    size_t known = ipc->input.size;
    ssize_t count = receive_piece(ipc, piece, sizeof piece);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (count > 0 && buffer_append(&ipc->input, piece, (size_t)count) && deliver(ipc, known))
        return true;
    ipc->ended = true;
    close_files(&ipc->files_in, SIZE_MAX); /* their message will never come */
    watch(ipc);
    if (!ipc->closed && ipc->on_end)
        ipc->on_end(ipc);
    return false;
}

void ipc_drain(struct ipc_socket *ipc) {
    for (int pieces = 0; pieces < 1024 && read_input(ipc); pieces++)
        continue;
}

static void on_event(uv_poll_t *poll, int status, int events) {
    struct ipc_socket *ipc = container_of(poll, struct ipc_socket, poll);
    if (ipc->before_reading)
        ipc->before_reading();
    bool was_writing = ipc->output.size > 0;
    if (was_writing)
        write_output(ipc);
    if (status < 0 || (events & UV_READABLE))
        read_input(ipc);
    if (status < 0 || was_writing) /* after an error, libuv has stopped watching */
        watch(ipc);
}

/* ---- Opening and closing ---- */

int ipc_open(struct ipc_socket *ipc, uv_loop_t *loop, int fd) {
    ipc->fd = fd;
    int error = uv_poll_init(loop, &ipc->poll, fd);
    ipc->closed = error != 0;
    if (error)
        close(fd);
    watch(ipc);
    return error;
}

void ipc_close(struct ipc_socket *ipc, uv_close_cb on_closed) {
    if (ipc->closed)
        return;
    ipc->closed = true;
    uv_close((uv_handle_t *)&ipc->poll, on_closed);
    private_fd_close(ipc->fd);
    close_files(&ipc->files_in, SIZE_MAX);
    buffer_free(&ipc->files_in);
    buffer_free(&ipc->input);
    discard_output(ipc);
}
