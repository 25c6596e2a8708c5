/* An interceptor that fails on request, and routes that show what interceptors do. */
#include <eagerd_hooks.h>

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static int asks(eg_request *req, const char *name) {
    return eg_header(req, name) != NULL;
}

/* ---- The interceptor ---- */

static const char *apply_mark(eg_scope *scope, void *state, const char *const *words) {
    const char **marks = state;
    *marks = eg_scope_format(scope, "%s%s", *marks ? *marks : "", words[0]);
    return NULL;
}

static int head(eg_request *req, const void *state) {
    if (asks(req, "Crash-Head"))
        raise(SIGSEGV);
    if (eg_set_peer(req, "10.0.0.1") != EG_ESTATE || eg_text(req, 200, "") != EG_ESTATE)
        return EG_EINVAL;
    return eg_set_header(req, asks(req, "Fail-Head") ? "no name" : "Marks",
                         eg_format(req, "%s %s", *(const char *const *)state, eg_method(req)));
}

struct coder {
    int fails, crashes;
};

static void *begin(eg_request *req, const void *state, long long size) {
    (void)state;
    struct coder *coder = asks(req, "Encode") ? malloc(sizeof *coder) : NULL;
    if (!coder)
        return NULL;
    *coder = (struct coder){asks(req, "Fail-Encode"), asks(req, "Crash-Encode")};
    eg_set_header(req, "Size", eg_format(req, "%lld", size));
    return coder;
}

/* In place of the body, it gives the name of the thread that ends it. */
static int encode(void *state, const void *data, size_t size, eg_flush flush, eg_output *output) {
    const struct coder *coder = state;
    char name[16] = "";
    (void)data;
    (void)size;
    if (coder->crashes)
        raise(SIGSEGV);
    if (flush == EG_FLUSH_END)
        pthread_getname_np(pthread_self(), name, sizeof name);
    return coder->fails ? 7 : eg_output_add(output, name, strlen(name));
}

/* ---- The routes ---- */

/* ?size= letters with ?status=, ?type= and each ?header=NAME:VALUE. */
static int reply(eg_request *req) {
    long long size = 1000, status = 200;
    eg_integer(req, "size", 0, 1 << 30, &size);
    eg_integer(req, "status", 200, 599, &status);
    const char *line;
    for (size_t i = 0; (line = eg_query_at(req, "header", i)); i++) {
        int name_size = (int)strcspn(line, ":");
        eg_add_header(req, eg_format(req, "%.*s", name_size, line), line + name_size + 1);
    }
    char *body = eg_alloc(req, (size_t)size);
    if (!body)
        return EG_ENOMEM;
    return eg_send(req, (int)status, eg_query(req, "type") ? eg_query(req, "type") : "text/plain",
                   memset(body, 'a', (size_t)size), (size_t)size);
}

static int who(eg_request *req) {
    const char *attribute = eg_attribute(req, "user");
    return eg_textf(req, 200, "%s %s %s", eg_peer(req), eg_user(req) ? eg_user(req) : "-",
                    attribute ? attribute : "-");
}

/* The file ?path=, from a suspended request. */
static int later(eg_request *req) {
    int error = eg_suspend(req, 0, NULL);
    if (error)
        return error;
    int fd = open(eg_query(req, "path"), O_RDONLY | O_CLOEXEC);
    return eg_finish(req, eg_send_file(req, 200, "text/plain", fd, 10, -1));
}

/* With the header Replace, it answers in place of the handler, with the size of what it could see.
 */
static int filter(eg_request *req) {
    size_t size;
    int error = eg_next(req);
    eg_response(req, NULL, &size);
    return error || !asks(req, "Replace") ? error : eg_textf(req, 200, "saw %zu", size);
}

/* The file ?path= below ?root=, from its fourth byte on; or the error of a misuse. */
static int found(eg_request *req) {
    const eg_file *file;
    int error = eg_find_file(req, eg_query(req, "root"), eg_query(req, "path"), NULL, 0, &file);
    if (!error && asks(req, "Forge"))
        file = &(eg_file){.size = 5};
    if (!error && asks(req, "Allow"))
        error = eg_allow_cached_output(req, 0);
    if (!error)
        error = eg_send_found_file(req, 200, NULL, file, 3, -1);
    return error ? eg_text(req, 200, eg_strerror(error)) : 0;
}

static int init(eg_mount *mount) {
    return eg_route(mount, "/{any...}", who) || eg_route(mount, "/reply", reply) ||
           eg_route(mount, "/later", later) || eg_route(mount, "/found", found);
}

static const eg_rule rules[] = {{"Mark", "TEXT", apply_mark, .help = "Adds a mark"},
                                {"OuterMark", "TEXT", apply_mark, .flags = EG_SERVER_ONLY},
                                {0}};
static const eg_encoder encoder = {begin, encode, free};
static const eg_interceptor interceptor = {rules, sizeof(char *), .head = head,
                                           .encoder = &encoder};

EG_MODULE(marks, .init = init, .filter = filter, .interceptor = &interceptor);
