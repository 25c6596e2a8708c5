/* Encodes a response for HTTP/1. */
#include "base/calendar.h"
#include "http/http1.h"
#include "http/server_headers.h"

enum {
    SERVER_LINES_BYTES = 288, /* the status line, and the headers that are added here */
};

static void add_date(struct text *head) {
    text_string(head, "Date: ");
    text_bytes(head, calendar_http_date(), HTTP_DATE_BYTES);
    text_string(head, "\r\n");
}

static void add_headers(struct text *head, const struct response_head *response) {
    const struct headers *headers = &response->headers;
    struct server_headers own = server_headers_for(response);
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
    text_string(head, response->request_id);
    text_string(head, "\r\n");
}

bool http1_is_chunked(const struct request_head *request, const struct response_head *response) {
    return response->is_streamed && !request->is_1_0 && response->status != 204 &&
           response->status != 205 && response->status != 304;
}

struct text http1_encode(const struct request_head *request, const struct response_head *response,
                         bool keeps_alive) {
    struct text head = {.capacity = SERVER_LINES_BYTES + response->header_bytes};
    head.data = arena_alloc(request->arena, head.capacity);
    if (!head.data)
        return head;

    text_string(&head, "HTTP/1.1 ");
    text_number(&head, (uint64_t)response->status);
    text_string(&head, " ");
    text_string(&head, status_reason(response->status));
    text_string(&head, "\r\n");
    add_headers(&head, response);
    if (http1_is_chunked(request, response)) {
        text_string(&head, "Transfer-Encoding: chunked\r\n");
    } else if (response_has_length(response)) {
        text_string(&head, "Content-Length: ");
        text_number(&head, response_length(response));
        text_string(&head, "\r\n");
    }
    if (!keeps_alive)
        text_string(&head, "Connection: close\r\n");
    else if (request->is_1_0)
        text_string(&head, "Connection: keep-alive\r\n");
    text_string(&head, "\r\n");

    return head;
}
