/* An eagerd module with handlers that do little but use one feature each. go_work.go has the same.
 */
#include <eagerd.h>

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

static int init(eg_mount *mount) {
    memset(filler, 'x', sizeof filler);
    eg_route(mount, "GET /bytes", send_bytes);
    eg_route(mount, "POST /find", find_mark);
    return 0;
}

EG_MODULE(work, .init = init);
