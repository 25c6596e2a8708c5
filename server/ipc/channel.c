/* A channel buffers in both directions, so that a side that stalls holds up only itself. */
#include "ipc/channel.h"

#include "base/list.h"
#include "base/must.h"
#include "base/private_fds.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

static void on_event(uv_poll_t *poll, int status, int events);

static void watch(struct channel *channel) {
    if (!channel->closed)
        uv_poll_start(&channel->poll,
                      (channel->ended ? 0 : UV_READABLE) | (channel->output.size ? UV_WRITABLE : 0),
                      on_event);
}

static void write_output(struct channel *channel) {
    struct buffer *output = &channel->output;
    ssize_t count = send(channel->fd, output->data, output->size, MSG_NOSIGNAL);
    if (count >= 0)
        buffer_consume(output, (size_t)count);
    else if (errno != EAGAIN && errno != EINTR)
        buffer_free(output);
}

void channel_send(struct channel *channel, json_t *message) {
    char *line = must(json_dumps(message, JSON_COMPACT));
    json_decref(message);
    if (!channel->closed) {
        buffer_must_append_string(&channel->output, line);
        buffer_must_append_string(&channel->output, "\n");
        write_output(channel);
        if (channel->output.size)
            watch(channel);
    }
    free(line);
}

void channel_flush(struct channel *channel) {
    while (channel->output.size && poll(&(struct pollfd){channel->fd, POLLOUT, 0}, 1, 1000) > 0)
        write_output(channel);
}

/* False if the other side does not speak the protocol. The first `known` bytes end no line. */
static bool deliver(struct channel *channel, size_t known) {
    struct buffer *input = &channel->input;
    for (const char *end;
         input->size && (end = memchr(input->data + known, '\n', input->size - known)); known = 0) {
        size_t size = (size_t)(end - input->data) + 1;
        json_t *message = size <= channel->limit ? json_loadb(input->data, size, 0, NULL) : NULL;
        if (!message)
            return false;
        buffer_consume(input, size);
        channel->on_message(channel, message);
        json_decref(message);
    }
    return input->size <= channel->limit;
}

/* False if there was nothing to read. */
static bool read_input(struct channel *channel) {
    if (channel->ended || channel->closed)
        return false;
    char piece[16384];
    size_t known = channel->input.size;
    ssize_t count = recv(channel->fd, piece, sizeof piece, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (count > 0 && buffer_append(&channel->input, piece, (size_t)count) &&
        deliver(channel, known))
        return true;
    channel->ended = true;
    watch(channel);
    if (!channel->closed && channel->on_end)
        channel->on_end(channel);
    return false;
}

void channel_drain(struct channel *channel) {
    for (int pieces = 0; pieces < 1024 && read_input(channel); pieces++)
        continue;
}

static void on_event(uv_poll_t *poll, int status, int events) {
    struct channel *channel = container_of(poll, struct channel, poll);
    if (channel->before_reading)
        channel->before_reading();
    bool was_writing = channel->output.size > 0;
    if (was_writing)
        write_output(channel);
    if (status < 0 || (events & UV_READABLE))
        read_input(channel);
    if (status < 0 || was_writing) /* after an error, libuv has stopped watching */
        watch(channel);
}

int channel_open(struct channel *channel, uv_loop_t *loop, int fd) {
    channel->fd = fd;
    int error = uv_poll_init(loop, &channel->poll, fd);
    channel->closed = error != 0;
    if (error)
        close(fd);
    watch(channel);
    return error;
}

void channel_close(struct channel *channel, uv_close_cb on_closed) {
    if (channel->closed)
        return;
    channel->closed = true;
    uv_close((uv_handle_t *)&channel->poll, on_closed);
    private_fd_close(channel->fd);
    buffer_free(&channel->input);
    buffer_free(&channel->output);
}
