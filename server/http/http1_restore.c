/* Writes a parsed request as bytes again, for another generation to parse. */
#include "http/http1.h"

#include <stdio.h>

static bool add(struct buffer *bytes, const char *text) {
    return buffer_append(bytes, text, strlen(text));
}

/* A line at a limit must not grow, so no blank follows the colon. */
static bool add_header(const struct http1 *message, const struct eg_request *request,
                       const struct header *header, struct buffer *bytes) {
    /* This Host header was made from the target, and will be made again. Written out, it could pass
     * the limit on a line's size, or in HTTP/1.0 on the number of lines. */
    if (header_is(header, "Host") && request->target[0] != '/' && request->target[0] != '*')
        return message->is_1_0 || add(bytes, "Host:-\r\n");
    return add(bytes, header->name) && add(bytes, ":") && add(bytes, header->value) &&
           add(bytes, "\r\n");
}

bool http1_restore(const struct http1 *message, const struct eg_request *request,
                   struct buffer *bytes) {
    bool whole = add(bytes, request->method) && add(bytes, " ") && add(bytes, request->target) &&
                 add(bytes, " ") && add(bytes, request->protocol) && add(bytes, "\r\n");
    for (size_t i = 0; whole && i < request->headers.count; i++)
        whole = add_header(message, request, &request->headers.lines[i], bytes);

    const struct body *body = &request->body;
    char size_line[24] = "";
    const char *ending = message->parser.chunked && message->parser.complete ? "0\r\n\r\n" : "";
    if (message->parser.chunked && body->in_memory > 0) {
        snprintf(size_line, sizeof size_line, "%zx\r\n", body->in_memory);
        ending = "\r\n0\r\n\r\n";
    }
    return whole && add(bytes, "\r\n") && add(bytes, size_line) &&
           buffer_append(bytes, body->memory, body->in_memory) && add(bytes, ending);
}
