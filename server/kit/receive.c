/* Builds the response that a test sees. It is parsed from the encoded bytes, so that HEAD, 204 and
 * the server's own headers are as on the wire. */
#include "base/must.h"
#include "kit/kit.h"
#include "servlet/api/send_file.h"
#include "servlet/output/finalize.h"

static void read_headers(struct headers *headers, char *head, struct arena *arena) {
    char *rest = NULL;
    strtok_r(head, "\r\n", &rest); /* the status line */
    for (char *line; (line = strtok_r(NULL, "\r\n", &rest));) {
        size_t name_size = strcspn(line, ":");
        const char *value = line + name_size + strlen(": ");
        line[name_size] = '\0';
        if (!headers_add(
                headers, arena,
                (struct header){line, value, (uint32_t)name_size, (uint32_t)strlen(value)}))
            out_of_memory();
    }
}

/* Where the server would cut the connection, the test gets no response. */
static void read_file(struct eg_test_response *response, const struct eg_request *request,
                      struct arena *arena) {
    struct response_file file = *request->response.file;
    size_t size = request->response.body_size, done = 0;
    char *body = must(arena_alloc(arena, size + 1));
    for (ssize_t count; done < size; done += (size_t)count, file.offset += count)
        if ((count = file_read(&file, body + done, size - done)) <= 0)
            break;
    body[done] = '\0';
    response->body = body;
    response->body_size = done;
    if (done < size)
        response->status = 0;
}

void kit_receive(struct eg_test_response *response, const struct http1 *message,
                 struct eg_request *request, struct arena *arena) {
    struct http1_output output;
    response_finalize(request);
    if (!http1_encode(message, request, &output))
        out_of_memory();
    const char *head = output.pieces[0].iov_base;
    struct iovec body = output.pieces[1];
    if (body.iov_len == 0) /* a short body is joined to the head */
        body = (struct iovec){(void *)(head + output.head_size),
                              output.pieces[0].iov_len - output.head_size};
    response->status = request->response.status;
    response->body = must(arena_copy(arena, body.iov_base, body.iov_len));
    response->body_size = body.iov_len;
    read_headers(&response->headers, must(arena_copy(arena, head, output.head_size)), arena);
    if (request->response.file)
        read_file(response, request, arena);
}
