/* Turns a test's request into bytes, and reads those as the server does. */
#include "base/chars.h"
#include "base/must.h"
#include "kit/kit.h"
#include "servlet/output/error_response.h"
#include "servlet/pipeline/phases.h"

#include <stdlib.h>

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

static struct refusal read_body(struct call *call, struct site *site, const char *data,
                                size_t left) {
    struct eg_request *request = &call->request;
    struct http1 *message = &call->message;
    struct body *body = &request->body;
    struct refusal refusal = http1_limit_body(message, request->location->limits.body);
    if (request->route && request->route->is_streamed) {
        call->unsent = data;
        call->unsent_size = left;
        return refusal;
    }
    message->parser.keeps_body = request->route != NULL;
    if (!refusal.status && request->route)
        refusal = body_begin(body, &site->bodies, &request->arena, message->parser.declared_size);
    while (!refusal.status && !message->parser.complete) {
        if (left == 0)
            return ENDED_EARLY;
        if (body_room(body) == 0) {
            body_count_file(body);
            if (!body_spool(body))
                return (struct refusal){500, "the server cannot store the body"};
        }
        size_t size = left < body_room(body) ? left : body_room(body);
        refusal = http1_read_body(message, data, &size);
        data += size;
        left -= size;
    }
    return refusal;
}

/* As if the client had connected to 127.0.0.1, at the port that its Host names. */
static struct host_key host_key_for(const struct config *config, const struct eg_request *request) {
    const char *host = headers_find(&request->headers, "Host", 0);
    const char *colon = host ? strrchr(host, ':') : NULL;
    unsigned long port = colon && !strchr(colon, ']') ? strtoul(colon + 1, NULL, 10) : 0;
    union address local = request->peer;
    local.v4.sin_port = htons(port > 0 && port <= UINT16_MAX ? (uint16_t)port : 80);
    return config_find_host_key(config, &local);
}

static struct refusal read_request(struct call *call, struct site *site, const struct buffer *head,
                                   const char *body, size_t size) {
    struct refusal refusal =
        http1_read_head(&call->message, &call->request, head->data, head->size, site->config);
    call->request.host_key = host_key_for(site->config, &call->request);
    if (refusal.status) {
        phases_choose_host(site, &call->request); /* for its ErrorDocument */
        return refusal;
    }
    phases_route(site, &call->request);
    return call->message.parser.complete ? ACCEPTED : read_body(call, site, body, size);
}

eg_test_response *eg_test_send(eg_test *test, const char *method, const char *target,
                               const char *headers, const void *body, size_t size) {
    eg_test_response *response = must(arena_zalloc(&test->responses, sizeof *response));
    response->body = eg_test_error(test) ? eg_test_error(test) : "";
    response->body_size = strlen(response->body);
    if (eg_test_error(test))
        return response;

    struct call *call = must(malloc(sizeof *call));
    *call = (struct call){.test = test, .response = response};
    if (uv_mutex_init(&call->lock) != 0 || uv_cond_init(&call->changed) != 0)
        out_of_memory();
    struct eg_request *request = &call->request;
    request->slot = must(handle_slot_new());
    request->number = ++test->request_count;
    request->peer = address_of_local_client();
    struct buffer head = {0};
    write_head(&head, must(arena_format(&request->arena, "%s %s HTTP/1.1\r\n", method, target)),
               headers ? headers : "", size);
    struct refusal refusal = read_request(call, &test->site, &head, body, size);
    buffer_free(&head);
    if (refusal.status) {
        response_refuse(request, refusal);
        call->message.keep_alive = false;
    } else if (request->route) {
        kit_run(call);
    }
    if (response->call) {
        call->next = test->open_calls;
        test->open_calls = call;
        return response;
    }
    if (!request->task.discarded)
        kit_receive(response, &call->message, request, &test->responses);
    kit_free_call(call);
    return response;
}
