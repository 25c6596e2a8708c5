/* For the tests of eg_forward, and of calls on a request that has ended. */
#include <eagerd_hooks.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* ---- Forwarding ---- */

static int go(eg_request *req) {
    if (eg_query(req, "answer"))
        eg_text(req, 200, "early");
    eg_add_header(req, "Trail", eg_path(req));
    eg_set_attribute(req, "from", (void *)eg_path(req));
    return eg_forward(req, eg_query(req, "to"), eg_query(req, "query"));
}

static int show(eg_request *req) {
    char body[64];
    size_t size;
    int error = eg_read(req, body, sizeof body, &size);
    const char *from = eg_attribute(req, "from"), *x = eg_query(req, "x"), *user = eg_user(req);
    return error ? error
                 : eg_textf(req, 200, "%s %s name=%s x=%s from=%s user=%s peer=%s body=%.*s",
                            eg_method(req), eg_path(req), eg_path_param(req, "name"), x ? x : "-",
                            from ? from : "-", user ? user : "-", eg_peer(req), (int)size, body);
}

static void *answer_later(void *req) {
    eg_finish(req, eg_textf(req, 200, "later at %s", eg_path(req)));
    return NULL;
}

static int later(eg_request *req) {
    pthread_t thread;
    int error = eg_suspend(req, 0, NULL);
    return error ? error
                 : pthread_create(&thread, NULL, answer_later, req) || pthread_detach(thread);
}

static int linger(eg_request *req) {
    while (!eg_should_give_up(req))
        usleep(1000);
    return eg_forward(req, "/d/show/late", NULL);
}

static int filter(eg_request *req) {
    eg_add_header(req, "Entered", eg_path(req));
    const char *peer = eg_peer(req);
    int error = eg_next(req);
    eg_add_header(req, "Peer", peer);
    return error ? error
                 : eg_add_header(req, "Saw", eg_format(req, "%d", eg_response(req, NULL, NULL)));
}

static int not_secret(eg_request *req, const char *const *words) {
    (void)words;
    eg_set_header(req, "Asked", eg_path(req));
    return !strstr(eg_path(req), "secret");
}

/* ---- Requests that have ended ---- */

static eg_request *_Atomic ended, *_Atomic waiting;

static int keep(eg_request *req) {
    ended = req;
    return eg_text(req, 200, "kept");
}

static int wait_for_finish(eg_request *req) {
    int error = eg_suspend(req, 0, NULL);
    waiting = error ? NULL : req;
    return error;
}

static int finish(eg_request *req) {
    eg_request *waiter = waiting;
    if (waiter) {
        waiting = NULL;
        eg_finish(waiter, eg_text(waiter, 200, "its own"));
        if (eg_query(req, "keep"))
            ended = waiter;
    }
    return eg_text(req, waiter ? 200 : 404, "");
}

static int finish_twice(eg_request *req) {
    int error = eg_suspend(req, 0, NULL);
    if (!error)
        error = eg_finish(req, eg_text(req, 200, "once"));
    return error ? error : eg_finish(req, 0) != EG_ESTATE;
}

static int is_waiting(eg_request *req) {
    return eg_text(req, waiting ? 200 : 404, "");
}

/* Answers with the number of calls that were not refused. */
static int misuse(eg_request *req) {
    eg_request *old = ended;
    const char *text = "";
    const void *data;
    size_t size;
    int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    int succeeded = !eg_text(old, 200, "stale") + !eg_textf(old, 200, "stale") +
                    !eg_set_header(old, "Stale", "yes") + !eg_stream(old, 200, NULL) +
                    !eg_write(old, "x", 1) + !eg_event(old, NULL, NULL, "x") +
                    !eg_redirect(old, 302, "/stale") + !eg_set_cookie(old, "a", "b", 0, 0) +
                    !eg_send_file(old, 200, NULL, fd, 0, 1) + !eg_body(old, &data, &size) +
                    !eg_form(old, "a", &text) + !eg_add_cleanup(old, free, malloc(1)) +
                    !eg_forward(old, "/", NULL) + !eg_should_give_up(old) + !eg_finish(old, 0) +
                    !!*eg_path(old) + !!*eg_peer(old) + !!eg_header(old, "Host") +
                    !!eg_cookie(old, "a") + !!eg_alloc(old, 1) + !!eg_state(old);
    eg_log(old, EG_LOG_NOTICE, "still logged");
    return eg_textf(req, 200, "%d", succeeded);
}

/* ---- Calls that overlap the end ---- */

static void *read_on(void *req) {
    char byte;
    size_t size;
    while (eg_read(req, &byte, 1, &size) == 0 && size > 0)
        waiting = req;
    return NULL;
}

static int read_elsewhere(eg_request *req) {
    pthread_t thread;
    int error = eg_suspend(req, 0, NULL);
    return error ? error : pthread_create(&thread, NULL, read_on, req) || pthread_detach(thread);
}

static int crash_in_a_call(void *req) {
    const char *unreadable = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    eg_log(req, EG_LOG_NOTICE, "%s", unreadable);
    return 0;
}

static void answer_502(void *req, int result) {
    eg_finish(req, eg_text(req, 502, eg_strerror(result)));
}

static eg_job *crashing_job;

static int crash(eg_request *req) {
    int error = eg_suspend(req, 0, NULL);
    return error ? error : eg_submit(crashing_job, req);
}

static int init(eg_mount *mount) {
    crashing_job = eg_add_job(mount, "crash", NULL, crash_in_a_call, answer_502);
    return eg_route_streamed(mount, "/read", read_elsewhere) || eg_route(mount, "/crash", crash) ||
           eg_route(mount, "/go", go) || eg_route_streamed(mount, "/streamed-go", go) ||
           eg_route(mount, "/show/{name}", show) ||
           eg_route_streamed(mount, "/streamed/{name}", show) || eg_route(mount, "/later", later) ||
           eg_route(mount, "/linger", linger) || eg_route(mount, "GET /keep", keep) ||
           eg_route(mount, "GET /wait", wait_for_finish) || eg_route(mount, "/finish", finish) ||
           eg_route(mount, "GET /twice", finish_twice) || eg_route(mount, "/waits", is_waiting) ||
           eg_route(mount, "/misuse", misuse);
}

static const eg_provider providers[] = {{.name = "not-secret", .allows = not_secret}, {0}};

EG_MODULE(detour, .init = init, .filter = filter, .providers = providers);
