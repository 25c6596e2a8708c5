/* An eagerd module with handlers that do little but use one feature each. go_work.go has the same.
 */
#include <eagerd.h>
#include <eagerd_json.h>

#include <string.h>

static char filler[16 << 20];

/* GET /bytes?size=N */
static int send_bytes(eg_request *req) {
    long long size = -1;
    int error = eg_integer(req, "size", 0, sizeof filler, &size);
    return error ? error : eg_send(req, 200, "application/octet-stream", filler, size);
}

/* POST /find answers with the offset of the body's first '!'. */
static int find_mark(eg_request *req) {
    const void *body;
    size_t size;
    int error = eg_body(req, &body, &size);
    if (error)
        return error;
    const char *mark = memchr(body, '!', size);
    return eg_textf(req, 200, "%td", mark ? mark - (const char *)body : -1);
}

/* POST /read does the same while the body arrives. */
static int read_to_mark(eg_request *req) {
    char piece[32768];
    long long found = -1, offset = 0;
    size_t size;
    int error;
    while (!(error = eg_read(req, piece, sizeof piece, &size)) && size > 0) {
        const char *mark = memchr(piece, '!', size);
        if (mark && found < 0)
            found = offset + (mark - piece);
        offset += (long long)size;
    }
    return error ? error : eg_textf(req, 200, "%lld", found);
}

/* GET /stream?count=N&size=N */
static int stream(eg_request *req) {
    long long count = -1, size = -1;
    int error = eg_integer(req, "count", 0, INT_MAX, &count);
    if (!error)
        error = eg_integer(req, "size", 0, sizeof filler, &size);
    if (!error)
        error = eg_stream(req, 200, "application/octet-stream");
    while (!error && count-- > 0)
        error = eg_write(req, filler, size);
    return error;
}

/* GET /events?count=N */
static int events(eg_request *req) {
    long long count = -1;
    int error = eg_integer(req, "count", 0, INT_MAX, &count);
    if (!error)
        error = eg_stream(req, 200, "text/event-stream");
    while (!error && count-- > 0)
        error = eg_event(req, NULL, NULL, "tick");
    return error;
}

/* POST /form answers with the length of all the fields named item. */
static int form(eg_request *req) {
    const char *value;
    size_t length = 0;
    int error;
    for (size_t index = 0; !(error = eg_form_at(req, "item", index, &value)) && value; index++)
        length += strlen(value);
    return error ? error : eg_textf(req, 200, "%zu", length);
}

/* POST /upload answers with the size of the form's file. */
static int upload(eg_request *req) {
    const eg_upload *file;
    int error = eg_form_file(req, "file", &file);
    return error ? error : eg_textf(req, 200, "%zu", file ? file->size : 0);
}

/* POST /json answers with the same document. */
static int json(eg_request *req) {
    json_t *items;
    int version, error = eg_json_fields(req, "{s:o, s:i}", "items", &items, "version", &version);
    if (error)
        return error;
    json_t *reply = json_pack("{s:O, s:i}", "items", items, "version", version);
    return eg_send_json(req, 200, eg_json_own(req, reply));
}

/* POST /escape answers with the body as HTML. */
static int escape(eg_request *req) {
    const void *body;
    size_t size;
    int error = eg_body(req, &body, &size);
    const char *html = error ? NULL : eg_escape_html(req, body);
    return html ? eg_send(req, 200, "text/html", html, strlen(html)) : EG_ENOMEM;
}

static int init(eg_mount *mount) {
    memset(filler, 'x', sizeof filler);
    eg_route(mount, "GET /bytes", send_bytes);
    eg_route(mount, "POST /find", find_mark);
    eg_route_streamed(mount, "POST /read", read_to_mark);
    eg_route(mount, "GET /stream", stream);
    eg_route(mount, "GET /events", events);
    eg_route(mount, "POST /form", form);
    eg_route(mount, "POST /upload", upload);
    eg_route(mount, "POST /json", json);
    eg_route(mount, "POST /escape", escape);
    return 0;
}

EG_MODULE(work, .init = init);
