/* Encodes a response for HTTP/1. */
#include "base/calendar.h"
#include "http/http1.h"
#include "http/server_headers.h"
#include "servlet/api/response.h"

enum {
    SERVER_LINES_BYTES = 288, /* the status line, and the headers that are added here */
    JOINED_BODY_BYTES = 1024, /* up to this size, a copy is cheaper than a second iovec */
};

static void add_date(struct text *head) {
    text_string(head, "Date: ");
    text_bytes(head, calendar_http_date(), HTTP_DATE_BYTES);
    text_string(head, "\r\n");
}

static void add_headers(struct text *head, const struct eg_request *request) {
    const struct headers *headers = &request->response.headers;
    struct server_headers own = server_headers_for(&request->response);
    for (size_t i = 0; i < headers->count; i++) {
        const struct header *header = &headers->lines[i];
        server_headers_note(&own, header);
        text_bytes(head, header->name, header->name_size);
        text_string(head, ": ");
        text_bytes(head, header->value, header->value_size);
        text_string(head, "\r\n");
    }
    if (own.date)
        add_date(head);
    if (own.server)
        text_string(head, "Server: " SERVER_TOKEN "\r\n");
    if (!own.request_id)
        return;
    text_string(head, "X-Request-Id: ");
    request_add_id(request, head);
    text_string(head, "\r\n");
}

bool http1_is_chunked(const struct http1 *message, const struct response *response) {
    return response->is_streamed && !message->is_1_0 && response->status != 204 &&
           response->status != 205 && response->status != 304;
}

bool http1_encode(const struct http1 *message, struct eg_request *request,
                  struct http1_output *output) {
    const struct response *response = &request->response;
    size_t length = response_length(response);
    size_t sent = response_sends_body(request) && !response->file ? length : 0;
    size_t joined = sent <= JOINED_BODY_BYTES ? sent : 0;

    struct text head = {.capacity = SERVER_LINES_BYTES + response->header_bytes + joined};
    head.data = arena_alloc(&request->arena, head.capacity);
    if (!head.data)
        return false;
    text_string(&head, "HTTP/1.1 ");
    text_number(&head, (uint64_t)response->status);
    text_string(&head, " ");
    text_string(&head, status_reason(response->status));
    text_string(&head, "\r\n");
    add_headers(&head, request);
    if (http1_is_chunked(message, response)) {
        text_string(&head, "Transfer-Encoding: chunked\r\n");
    } else if (response_has_length(response)) {
        text_string(&head, "Content-Length: ");
        text_number(&head, length);
        text_string(&head, "\r\n");
    }
    if (!message->keep_alive)
        text_string(&head, "Connection: close\r\n");
    else if (message->is_1_0)
        text_string(&head, "Connection: keep-alive\r\n");
    text_string(&head, "\r\n");

    output->head_size = head.size;
    if (joined)
        text_bytes(&head, response->body, joined);
    output->pieces[0] = (struct iovec){head.data, head.size};
    output->pieces[1] = (struct iovec){(void *)response->body, sent - joined};
    return true;
}
