/* Builds the response that a test sees. Its headers are parsed from the encoded head, so that the
 * server's own are as on the wire. */
#include "base/must.h"
#include "base/private_fds.h"
#include "http/http1.h"
#include "kit/kit.h"

#include <sys/param.h>

/* The status stays 0 if the front would send nothing. */
static void read_head(struct eg_test_response *response) {
    const struct response_message *fixed = &response->fixed;
    struct arena *arena = &response->test->arena;
    const char *strings = response->received.data ? response->received.data : "";
    struct response_head head;
    if ((fixed->flags & RESPONSE_IS_UNANSWERED) ||
        !response_unpack(fixed, strings, &head, &(struct labels){0}, arena))
        return;

    response->status = head.status;
    head.request_id = response->id;
    bool keeps_alive = response->request.keep_alive && !(fixed->flags & RESPONSE_CLOSES);
    struct text text = http1_encode(&response->request, &head, keeps_alive);
    char *rest, *lines = must(text.data ? arena_copy(arena, text.data, text.size) : NULL);
    strtok_r(lines, "\r\n", &rest); /* the status line */
    for (char *name; (name = strtok_r(NULL, "\r\n", &rest));) {
        char *value = strchr(name, ':') + strlen(": ");
        value[-2] = '\0';
        struct header header = {name, value, (uint32_t)strlen(name), (uint32_t)strlen(value)};
        if (!headers_add(&response->headers, arena, header))
            out_of_memory();
    }
}

/* False if the file ends early, or cannot be read. */
static bool read_range(struct eg_test_response *response, struct range_message range) {
    char block[16 << 10];
    for (ssize_t count; range.size > 0;
         range.size -= (size_t)count, range.offset += (size_t)count) {
        count = pread(response->fd, block, MIN(range.size, sizeof block), (off_t)range.offset);
        if (count <= 0)
            return false;
        buffer_must_append(&response->received, block, (size_t)count);
    }
    return true;
}

void kit_show_body(struct eg_test_response *response) {
    const struct buffer *received = &response->received;
    if (!response->has_head || received->size <= response->body_size)
        return;
    response->body = must(arena_copy(&response->test->arena, received->data, received->size));
    response->body_size = received->size;
}

/* Where the server would cut the connection, the test gets the status 0. */
static void end(struct eg_test_response *response, bool is_whole) {
    kit_show_body(response);
    buffer_free(&response->received);
    if (response->fd >= 0)
        private_fd_close(response->fd);
    response->status = is_whole ? response->status : 0;
    response->is_over = true;
}

void kit_receive(struct eg_test_response *response, struct message *message) {
    struct response_message *fixed = &response->fixed;
    struct range_message range;
    struct end_message ending;
    if (message->type == MESSAGE_RESPONSE && message_read(message, fixed, sizeof *fixed))
        response->fd = message->fd;
    if (message->type == MESSAGE_RESPONSE || message->type == MESSAGE_MORE) {
        buffer_must_append(&response->received, message->payload, message->size);
    } else if (message->type != MESSAGE_RANGE || !message_read(message, &range, sizeof range) ||
               !read_range(response, range)) {
        end(response, message->type == MESSAGE_END &&
                          message_read(message, &ending, sizeof ending) && ending.end == END_WHOLE);
        return;
    }

    if (!response->has_head && response->received.size >= fixed->strings_size) {
        read_head(response);
        buffer_consume(&response->received, fixed->strings_size);
        response->has_head = true;
        if (fixed->block)
            buffer_must_append(
                &response->received,
                area_find(response->test->channel.peer_area, fixed->block, fixed->body_size),
                fixed->body_size);
    }
    bool has_body = response->status && has_response_body(response->request.method, fixed->status);
    if (response->has_head && !(fixed->flags & RESPONSE_IS_STREAMED) &&
        response->received.size == (has_body ? fixed->body_size : 0))
        end(response, true);
}
