/* nghttp2 checks HTTP/2 as it comes. HTTP/1 is kept, and checked when the connection ends. */
#include "clients.h"

#include "strict_http1.h"

#include <errno.h>
#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PATIENCE_BYTES = 1 << 20 /* a client leaves after that many, since a response may be endless */
};

struct client {
    bool is_connected, withholds, shuts;
    int fd;
    nghttp2_session *session; /* NULL for HTTP/1 */
    struct buffer unsent, received;
    size_t withheld, received_bytes;
    struct request *last;
};

struct request requests[MAX_REQUESTS];
unsigned request_count;
static struct client clients[CLIENTS];
static const char UPLOAD[MAX_BODY_BYTES];
static const char HEALTHY_TEXT[] = "what a healthy generation says; ";

const char *healthy_body(const struct request *request) {
    static char text[MAX_BODY_BYTES + MAX_REQUESTS];
    for (size_t i = text[0] ? sizeof text : 0; i < sizeof text; i++)
        text[i] = HEALTHY_TEXT[i % strlen(HEALTHY_TEXT)];
    return text + request->number;
}

static const char *method_of(const struct request *request) {
    return request->is_head ? "HEAD" : request->upload_size ? "POST" : "GET";
}

/* ---- HTTP/1 ---- */

static void request_by_http1(struct client *client, const struct request *request) {
    bool is_chunked = request->is_chunked && !request->is_1_0 && request->upload_size > 0;
    char text[256];
    snprintf(text, sizeof text, "%s /%u HTTP/1.%d\r\nHost: h\r\nConnection: keep-alive\r\n%s",
             method_of(request), request->number, !request->is_1_0,
             request->expects_continue ? "Expect: 100-continue\r\n" : "");
    append_text(&client->unsent, text);
    snprintf(text, sizeof text,
             is_chunked ? "Transfer-Encoding: chunked\r\n\r\n%zx\r\n"
                        : "Content-Length: %zu\r\n\r\n",
             request->upload_size);
    append_text(&client->unsent, text);

    size_t before = client->unsent.size;
    append(&client->unsent, UPLOAD, request->upload_size);
    append_text(&client->unsent, is_chunked ? "\r\n0\r\n\r\n" : "");
    client->withheld = client->withholds ? client->unsent.size - before : 0;
}

static void read_http1(struct client *client) {
    struct bytes rest =
        BYTES(client->received.size ? client->received.data : "", client->received.size);
    for (unsigned i = 0; i < request_count; i++)
        if (requests[i].client == client && !read_http1_response(&rest, &requests[i]))
            break;
    REQUIRE(rest.size == 0);
}

/* ---- HTTP/2 ---- */

static struct request *request_at(nghttp2_session *session, int32_t id) {
    return nghttp2_session_get_stream_user_data(session, id);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context) {
    (void)name_size, (void)value_size, (void)flags, (void)context;
    struct request *request = request_at(session, frame->hd.stream_id);
    if (strcmp((const char *)name, ":status") == 0)
        request->status = (int)strtol((const char *)value, NULL, 10);
    if (strcmp((const char *)name, HEALTHY_HEADER) == 0) {
        REQUIRE(strtoul((const char *)value, NULL, 10) == request->number);
        request->has_healthy_header = true;
    }
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *context) {
    (void)flags, (void)context;
    append(&request_at(session, id)->body, data, size);
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    (void)context;
    struct request *request = request_at(session, frame->hd.stream_id);
    REQUIRE(frame->hd.type != NGHTTP2_GOAWAY);
    if (!request)
        return 0;
    request->is_complete |= frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    request->is_over |= request->is_complete || frame->hd.type == NGHTTP2_RST_STREAM;
    return 0;
}

/* nghttp2 answers whatever is malformed with one of these. */
static int on_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    (void)session, (void)context;
    REQUIRE(frame->hd.type != NGHTTP2_GOAWAY);
    REQUIRE(frame->hd.type != NGHTTP2_RST_STREAM || frame->rst_stream.error_code == NGHTTP2_CANCEL);
    return 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is nghttp2's. */
static ssize_t provide(nghttp2_session *session, int32_t id, uint8_t *data, size_t room,
                       uint32_t *flags, nghttp2_data_source *source, void *context) {
    (void)source, (void)context;
    struct request *request = request_at(session, id);
    size_t size = MIN(room, request->upload_size - request->uploaded);
    if (request->client->withholds && request == request->client->last)
        return NGHTTP2_ERR_DEFERRED;
    memcpy(data, UPLOAD, size);
    request->uploaded += size;
    *flags |= request->uploaded == request->upload_size ? NGHTTP2_DATA_FLAG_EOF : 0;
    return (ssize_t)size;
}

static void open_session(struct client *client) {
    nghttp2_session_callbacks *callbacks;
    REQUIRE(nghttp2_session_callbacks_new(&callbacks) == 0);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_sent);
    REQUIRE(nghttp2_session_client_new(&client->session, callbacks, NULL) == 0);
    nghttp2_session_callbacks_del(callbacks);
    REQUIRE(nghttp2_submit_settings(client->session, NGHTTP2_FLAG_NONE, NULL, 0) == 0);
}

static nghttp2_nv field(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

static void request_by_http2(struct client *client, struct request *request) {
    char path[16], length[24];
    snprintf(path, sizeof path, "/%u", request->number);
    snprintf(length, sizeof length, "%zu", request->upload_size);
    nghttp2_nv fields[6] = {field(":method", method_of(request)), field(":scheme", "http"),
                            field(":authority", "h"), field(":path", path)};
    size_t count = 4;
    if (!request->is_chunked)
        fields[count++] = field("content-length", length);
    if (request->expects_continue)
        fields[count++] = field("expect", "100-continue");
    request->stream_id = nghttp2_submit_request(
        client->session, NULL, fields, count,
        request->upload_size ? &(nghttp2_data_provider){.read_callback = provide} : NULL, request);
    REQUIRE(request->stream_id > 0);
}

static void gather_frames(struct client *client) {
    const uint8_t *data;
    for (ssize_t size; (size = nghttp2_session_mem_send(client->session, &data)) != 0;) {
        REQUIRE(size > 0);
        append(&client->unsent, data, (size_t)size);
    }
}

/* ---- What a request is owed ---- */

static bool has_text(const struct buffer *body, const char *text) {
    return body->size > 0 && memmem(body->data, body->size, text, strlen(text));
}

static void check_bytes(const struct request *request) {
    const struct buffer *body = &request->body;
    if (request->has_healthy_header)
        REQUIRE(body->size <= request->healthy_size &&
                (body->size == 0 || memcmp(body->data, healthy_body(request), body->size) == 0));
    else
        REQUIRE(!has_text(body, HEALTHY_TEXT) && !has_text(body, "\r\nContent-Length: "));
}

static bool has_healthy_response(const struct request *request) {
    return request->is_complete && request->has_healthy_header && request->status == 200 &&
           request->body.size == (request->is_head ? 0 : request->healthy_size);
}

enum ending {
    CLIENT_LEAVES,
    FRONT_CLOSES,
    ALL_IS_QUIET,
};

/* A damaged generation can end an HTTP/1 connection, and so the requests that are pipelined behind
 * its own. In HTTP/2 it can end only its own streams. */
static void check_requests(struct client *client, enum ending ending) {
    bool is_behind_damage = false;
    for (struct request *request = requests; request < requests + request_count; request++) {
        if (request->client != client)
            continue;
        check_bytes(request);
        bool is_owed = request->is_promised ||
                       (!request->has_met_damage && (request->player || !is_behind_damage));
        if (ending != CLIENT_LEAVES && !request->is_excused) {
            REQUIRE(!is_owed || has_healthy_response(request));
            REQUIRE(request->is_over || ending == FRONT_CLOSES);
        }
        is_behind_damage |= request->has_met_damage && !client->session;
        buffer_free(&request->body);
        request->client = NULL;
    }
}

static void disconnect(struct client *client, enum ending ending) {
    if (!client->is_connected)
        return;
    REQUIRE(!client->session || ending != FRONT_CLOSES);
    if (!client->session)
        read_http1(client);
    check_requests(client, ending);
    nghttp2_session_del(client->session);
    buffer_free(&client->unsent);
    buffer_free(&client->received);
    close(client->fd);
    *client = (struct client){0};
}

/* ---- Either protocol ---- */

void client_request(unsigned index, struct request request, bool withholds) {
    struct client *client = &clients[index];
    if (request_count == MAX_REQUESTS || client->shuts)
        return;
    if (!client->is_connected) {
        *client = (struct client){.is_connected = true, .fd = front_rig_connect()};
        if (index % 2)
            open_session(client);
    }

    client_release(index);
    request.number = request_count;
    request.client = client;
    client->last = &requests[request_count++];
    *client->last = request;
    client->withholds = withholds;
    if (client->session)
        request_by_http2(client, client->last);
    else
        request_by_http1(client, client->last);
}

void client_release(unsigned index) {
    struct client *client = &clients[index];
    if (client->session && client->withholds)
        nghttp2_session_resume_data(client->session, client->last->stream_id);
    client->withholds = false;
    client->withheld = 0;
}

void client_interrupt(unsigned index) {
    struct client *client = &clients[index];
    client_release(index);
    client->shuts = client->is_connected && !client->session;
    if (!client->session)
        return;
    gather_frames(client);
    client->last->is_excused = true;
    nghttp2_submit_rst_stream(client->session, NGHTTP2_FLAG_NONE, client->last->stream_id,
                              NGHTTP2_CANCEL);
}

void client_leave(unsigned index) {
    disconnect(&clients[index], CLIENT_LEAVES);
}

static bool send_some(struct client *client) {
    if (client->session)
        gather_frames(client);
    size_t size = client->unsent.size - client->withheld;
    ssize_t count = size > 0 ? send(client->fd, client->unsent.data, size, MSG_NOSIGNAL) : 0;
    if (count > 0)
        buffer_consume(&client->unsent, (size_t)count);
    if (client->shuts && client->unsent.size == 0)
        shutdown(client->fd, SHUT_WR);
    return count > 0;
}

bool clients_send(void) {
    bool has_sent = false;
    for (unsigned i = 0; i < CLIENTS; i++)
        has_sent |= clients[i].is_connected && send_some(&clients[i]);
    return has_sent;
}

bool client_receive(unsigned index) {
    static uint8_t piece[65536];
    struct client *client = &clients[index];
    ssize_t count = client->is_connected ? recv(client->fd, piece, sizeof piece, 0) : 0;
    if (!client->is_connected || (count < 0 && errno == EAGAIN))
        return false;

    if (count <= 0)
        disconnect(client, FRONT_CLOSES);
    else if ((client->received_bytes += (size_t)count) > PATIENCE_BYTES)
        disconnect(client, CLIENT_LEAVES);
    else if (client->session)
        REQUIRE(nghttp2_session_mem_recv(client->session, piece, (size_t)count) == count);
    else
        append(&client->received, piece, (size_t)count);
    return true;
}

void clients_finish(void) {
    for (unsigned i = 0; i < CLIENTS; i++)
        disconnect(&clients[i], ALL_IS_QUIET);
}
