/* Calls each function of eagerd.h, rightly and wrongly, and logs its own lifecycle. */
#include <eagerd.h>

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

struct state {
    eg_mount *mount;
    _Atomic int visits;
};

static const char *or_null(const char *text) {
    return text ? text : "(null)";
}

static int count(eg_request *req) {
    struct state *state = eg_state(req);
    return eg_textf(req, 200, "%s %d", eg_mount_path(state->mount), ++state->visits);
}

static int parameters(eg_request *req) {
    return eg_textf(req, 200, "%s|%s|%s", eg_path_param(req, "id"), eg_path_param(req, "rest"),
                    or_null(eg_path_param(req, "other")));
}

static int query(eg_request *req) {
    return eg_textf(req, 200, "%s|%s|%s|%s", or_null(eg_query(req, "q")),
                    or_null(eg_query_at(req, "q", 1)), or_null(eg_query_at(req, "q", 2)),
                    or_null(eg_query(req, "Q")));
}

static int who(eg_request *req) {
    eg_log(req, EG_LOG_WARN, "asked by %s", or_null(eg_query(req, "name")));
    eg_log(req, EG_LOG_INFO, "a detail");
    return eg_textf(req, 200, "%s %s %s", eg_peer(req), eg_request_id(req),
                    or_null(eg_header(req, "x-NAME")));
}

static int body_twice(eg_request *req) {
    const void *first, *second;
    size_t size, again;
    if (eg_body(req, &first, &size) || eg_body(req, &second, &again))
        return EG_EIO;
    return eg_textf(req, 200, "%zu %zu %zu %d", size, again, strlen(second), first == second);
}

static int headers(eg_request *req) {
    eg_add_header(req, "X-One", "a");
    eg_add_header(req, "x-one", "b");
    eg_add_header(req, "Set-Cookie", "a=1");
    eg_set_header(req, "Content-Type", "text/csv");
    eg_text(req, 201, "made");
    eg_add_header(req, "Set-Cookie", "b=2");
    eg_set_header(req, "Server", "mine");
    return eg_set_header(req, "X-ONE", "c");
}

static int reflect(eg_request *req) {
    return eg_text(req, 200,
                   eg_strerror(eg_set_header(req, eg_query(req, "name"), eg_query(req, "value"))));
}

/* Each result goes into a header named after the mistake. */
static int misuse(eg_request *req) {
    eg_mount *mount = ((struct state *)eg_state(req))->mount;
    eg_set_header(req, "Late-Route", eg_strerror(eg_route(mount, "/late", count)));
    eg_set_header(req, "Late-State", eg_strerror(eg_mount_set_state(mount, NULL)));
    eg_set_header(req, "Bad-Status", eg_strerror(eg_text(req, 99, "")));
    eg_set_header(req, "Null-Data", eg_strerror(eg_send(req, 200, NULL, NULL, 1)));
    eg_set_header(req, "Bad-Type", eg_strerror(eg_send(req, 200, "a\r\nb: c", "", 0)));
    eg_set_header(req, "Huge", eg_strerror(eg_set_header(req, "A", eg_format(req, "%70000d", 1))));
    eg_set_header(req, "Vast", eg_alloc(req, SIZE_MAX) ? "given" : "refused");
    eg_send(req, 200, NULL, "first", 5);
    return eg_set_header(req, "Second", eg_strerror(eg_text(req, 200, "second")));
}

static int long_text(eg_request *req) {
    return eg_textf(req, 200, "%s%100000d", (char *)eg_alloc(req, 5000), 7);
}

static void log_and_free(void *text) {
    eg_log(NULL, EG_LOG_NOTICE, "cleanup %s", (char *)text);
    free(text);
}

static int fail(eg_request *req) {
    eg_add_cleanup(req, log_and_free, strdup("one"));
    eg_add_cleanup(req, log_and_free, strdup("two"));
    eg_set_header(req, "X-Secret", "kept");
    eg_text(req, 200, "half done");
    return 7;
}

static int forget(eg_request *req) {
    (void)req;
    return 0;
}

static int start(eg_module *module) {
    (void)module;
    eg_log(NULL, EG_LOG_NOTICE, "life: start");
    return getenv("API_START_FAILS") ? -1 : 0;
}

static int init(eg_mount *mount) {
    eg_log(NULL, EG_LOG_NOTICE, "life: init %s", eg_mount_path(mount));
    struct state *state = strcmp(eg_mount_path(mount), "/broken") ? calloc(1, sizeof *state) : NULL;
    if (!state)
        return EG_ENOMEM;
    state->mount = mount;
    eg_route(mount, "GET /", count);
    eg_route(mount, "GET /items/{id}/{rest...}", parameters);
    eg_route(mount, "GET /query", query);
    eg_route(mount, "GET /who", who);
    eg_route(mount, "POST /body", body_twice);
    eg_route(mount, "GET /headers", headers);
    eg_route(mount, "GET /reflect", reflect);
    eg_route(mount, "GET /misuse", misuse);
    eg_route(mount, "GET /long", long_text);
    eg_route(mount, "GET /fail", fail);
    eg_route(mount, "GET /forget", forget);
    return eg_mount_set_state(mount, state);
}

static void fini(eg_mount *mount) {
    eg_log(NULL, EG_LOG_NOTICE, "life: fini %s", eg_mount_path(mount));
    free(eg_mount_state(mount));
}

static void stop(eg_module *module) {
    (void)module;
    eg_log(NULL, EG_LOG_NOTICE, "life: stop");
}

EG_MODULE(api, .start = start, .stop = stop, .init = init, .fini = fini);
