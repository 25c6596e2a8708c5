/* Turns a test's request into bytes, reads those as the front does, and offers the request. */
#include "base/chars.h"
#include "base/fd_passing.h"
#include "base/must.h"
#include "http/http1.h"
#include "http/request_id.h"
#include "kit/kit.h"

/* ---- Writing the head ---- */

static void write_head(struct buffer *head, const char *request_line, const char *headers,
                       size_t body_size) {
    buffer_must_append_string(head, request_line);
    for (size_t size; *(headers += strspn(headers, "\r\n")); headers += size) {
        size = strcspn(headers, "\r\n");
        buffer_must_append(head, headers, size);
        buffer_must_append_string(head, "\r\n");
    }
    if (!find_in_any_case(head->data, "\nHost:"))
        buffer_must_append_string(head, "Host: localhost\r\n");
    if (body_size > 0 && !find_in_any_case(head->data, "\nContent-Length:") &&
        !find_in_any_case(head->data, "\nTransfer-Encoding:")) {
        char line[48];
        snprintf(line, sizeof line, "Content-Length: %zu\r\n", body_size);
        buffer_must_append_string(head, line);
    }
    buffer_must_append_string(head, "\r\n");
}

/* ---- Reading the request ---- */

static void on_body(void *upload, const char *data, size_t size) {
    buffer_must_append(upload, data, size);
}

static struct refusal read_body(struct http1 *message, struct buffer *upload, const char *data,
                                size_t left) {
    struct refusal refusal = ACCEPTED;
    message->parser.on_body = on_body;
    message->parser.context = upload;
    for (size_t size; !refusal.status && !message->parser.complete; data += size, left -= size) {
        if ((size = left) == 0)
            return ENDED_EARLY;
        refusal = http1_read_body(message, data, &size);
    }
    return refusal;
}

/* As if the client had connected to 127.0.0.1, at the port that its Host names. */
static struct host_key host_key_for(const struct config *config, const struct headers *headers) {
    const char *host = headers_find(headers, "Host", 0);
    const char *colon = host ? strrchr(host, ':') : NULL;
    unsigned long port = colon && !strchr(colon, ']') ? strtoul(colon + 1, NULL, 10) : 0;
    union address local = address_of_local_client();
    local.v4.sin_port = htons(port > 0 && port <= UINT16_MAX ? (uint16_t)port : 80);
    return config_find_host_key(config, &local);
}

/* ---- Offering it ---- */

static eg_test_response *new_response(eg_test *test, struct request_head request) {
    eg_test_response *response = must(arena_alloc(&test->arena, sizeof *response));
    *response = (eg_test_response){.test = test, .request = request, .fd = NO_FD, .body = ""};
    return response;
}

/* With a refusal, the dispatcher only words the response. */
static eg_test_response *offer(eg_test_response *response, struct refusal refusal, unsigned flags) {
    eg_test *test = response->test;
    struct request_head *request = &response->request;
    bool is_whole = !refusal.status && !response->upload_refusal.status;
    struct iovec body = {response->upload.data, is_whole ? response->upload.size : 0};
    struct request_message fixed = {.number = test->request_count,
                                    .body.size = body.iov_len,
                                    .peer = address_of_local_client(),
                                    .host_key = host_key_for(&test->config, &request->headers),
                                    .refusal = (uint16_t)refusal.status,
                                    .flags = (uint16_t)(flags | (is_whole ? REQUEST_IS_WHOLE : 0))};
    request->keep_alive &= is_whole;
    request_id_make(response->id, &request->headers, fixed.number);
    struct iovec head = request_pack(&fixed, request, response->id, refusal.cause);
    if (!head.iov_base ||
        !request_table_add(&test->table, &test->channel, response, &response->name))
        out_of_memory();

    kit_say(test, response->name,
            (struct outgoing){.type = MESSAGE_REQUEST, .pieces = {head, body}});
    kit_await(response);
    buffer_free(&response->upload);
    return response;
}

eg_test_response *eg_test_send(eg_test *test, const char *method, const char *target,
                               const char *headers, const void *body, size_t size) {
    eg_test_response *response = new_response(test, (struct request_head){.arena = &test->arena});
    if (eg_test_error(test)) {
        response->body = eg_test_error(test);
        response->body_size = strlen(response->body);
        response->is_over = true;
        return response;
    }

    struct http1 message = {0};
    struct buffer head = {0};
    write_head(&head, must(arena_format(&test->arena, "%s %s HTTP/1.1\r\n", method, target)),
               headers ? headers : "", size);
    struct refusal refusal =
        http1_read_head(&message, &response->request, head.data, head.size, &test->config);
    buffer_free(&head);
    test->request_count++;
    if (refusal.status || !message.head.complete)
        return offer(response, refusal.status ? refusal : ENDED_EARLY, 0);

    refusal = response->upload_refusal = read_body(&message, &response->upload, body, size);
    offer(response, ACCEPTED, REQUEST_HAS_GOOD_HEAD);
    /* The front would have found the fault while it skipped a body that no route wants. */
    if (response->fixed.flags & RESPONSE_AWAITS_BODY)
        return offer(new_response(test, response->request), refusal, REQUEST_HAS_GOOD_HEAD);
    return response;
}
