/* Streams and suspends in every way that the tests need. */
#include <eagerd.h>

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static long long number(eg_request *req, const char *name) {
    long long value = 0;
    eg_integer(req, name, 0, LLONG_MAX, &value);
    return value;
}

static int noted(eg_request *req, const char *what, int error) {
    eg_log(req, EG_LOG_NOTICE, "%s: %s", what, error ? eg_strerror(error) : "done");
    return error;
}

static void crash_if_in(eg_request *req, const char *place) {
    if (eg_query(req, "crash") && strcmp(eg_query(req, "crash"), place) == 0)
        raise(SIGSEGV);
}

/* ---- On the handler's thread ---- */

/* ?size= bytes, of which byte N is N % 251. */
static int download(eg_request *req) {
    static _Thread_local unsigned char block[251 * 400];
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = i % 251;
    int error = eg_stream(req, eg_query(req, "status") ? (int)number(req, "status") : 200, "a/b");
    for (long long left = number(req, "size"); !error && left > 0; left -= (long long)sizeof block)
        error = eg_write(req, block, left < (long long)sizeof block ? (size_t)left : sizeof block);
    crash_if_in(req, "handler");
    if (!error && eg_query(req, "header"))
        return eg_set_header(req, "Late", "1");
    return noted(req, "download", error) ? error : eg_query(req, "fail") != NULL;
}

static int upload(eg_request *req) {
    char buffer[50000];
    size_t size, total = 0;
    int error;
    while ((error = eg_read(req, buffer, sizeof buffer, &size)) == 0 && size > 0) {
        if (total == 0)
            usleep((useconds_t)number(req, "nap") * 1000);
        total += size;
    }
    return noted(req, "upload", error) ? error : eg_textf(req, 200, "%zu", total);
}

static int echo(eg_request *req) {
    char buffer[1000];
    size_t size = 0;
    int error = eg_read(req, buffer, sizeof buffer, &size);
    if (!error)
        error = eg_stream(req, 200, "a/b");
    while (!error && size > 0 && (error = eg_write(req, buffer, size)) == 0)
        error = eg_read(req, buffer, sizeof buffer, &size);
    return error;
}

static int ignore(eg_request *req) {
    const void *data;
    size_t size;
    return eg_query(req, "whole") ? eg_body(req, &data, &size) : eg_text(req, 403, "no");
}

static int tick(eg_request *req) {
    int error = eg_stream(req, 200, "text/event-stream");
    while (!error && (error = eg_event(req, NULL, NULL, "tick")) == 0)
        usleep(10000);
    return noted(req, "tick", error);
}

static int event(eg_request *req) {
    int error = eg_stream(req, 200, "Text/Event-Stream; charset=utf-8");
    return error ? error
                 : eg_event(req, eg_query(req, "name"), eg_query(req, "id"), eg_query(req, "data"));
}

/* ---- Suspended. One request is parked, and /wake acts on it. ---- */

static eg_request *_Atomic parked;

static void on_interrupted(eg_request *req, int why) {
    const char *then = eg_query(req, "then");
    noted(req, "interrupted", why);
    crash_if_in(req, "callback");
    while (eg_query(req, "hang"))
        pause();
    if (then && strcmp(then, "answer") == 0)
        eg_finish(req, eg_text(req, 200, "nothing new"));
    else if (then)
        eg_finish(req, why);
}

static void note_cleanup(void *req) {
    noted(req, "cleanup", 0);
    crash_if_in(req, "cleanup");
}

static int park(eg_request *req) {
    int error = eg_add_cleanup(req, note_cleanup, req);
    if (!error && eg_query(req, "sip"))
        error = eg_read(req, &(char){0}, 1, &(size_t){0});
    if (!error && eg_query(req, "type"))
        error = eg_stream(req, 200, eg_query(req, "type"));
    if (!error)
        error = eg_suspend(req, (int)number(req, "ms"), on_interrupted);
    if (error)
        return error;
    parked = req;
    noted(req, "parked", 0);
    crash_if_in(req, "handler");
    return eg_query(req, "fail") != NULL;
}

static int wake(eg_request *req) {
    eg_request *other = parked;
    const void *body;
    size_t size;
    int error = eg_body(other, &body, &size);
    if (eg_query(req, "text"))
        error = eg_textf(other, 200, "%s %s %zu", eg_query(req, "text"),
                         (const char *)eg_state(other), size);
    if (eg_query(req, "write"))
        error = eg_write(other, eg_query(req, "write"), strlen(eg_query(req, "write")));
    if (eg_query(req, "zeros"))
        error = eg_write(other, eg_alloc(req, number(req, "zeros")), number(req, "zeros"));
    if (eg_query(req, "error"))
        error = eg_error(other, 409, "taken");
    const char *block = eg_format(req, "%60000s", "");
    for (long long i = number(req, "events"); !error && i > 0; i--)
        error = eg_event(other, NULL, NULL, block);
    if (!eg_query(req, "stay"))
        eg_finish(other, error);
    return eg_text(req, 200, error ? eg_strerror(error) : "done");
}

/* ---- Suspended, with a thread that races the filters, the timeout and the client ---- */

static _Atomic int racers;

static void *finish_racing(void *req) {
    usleep((useconds_t)number(req, "us"));
    eg_set_header(req, "Racer", eg_format(req, "%s", eg_request_id(req)));
    int error = eg_query(req, "stream") ? eg_stream(req, 200, "text/event-stream") : 0;
    if (!error)
        error = eg_query(req, "stream") ? eg_event(req, NULL, NULL, "x")
                                        : eg_text(req, 200, eg_state(req));
    eg_finish(req, error);
    racers--;
    return NULL;
}

static void allocate(eg_request *req, int why) {
    eg_set_header(req, "Why", eg_format(req, "%d", why));
}

static int race(eg_request *req) {
    pthread_t thread;
    int error = eg_suspend(req, (int)number(req, "ms"), allocate);
    if (error)
        return error;
    racers++;
    if (pthread_create(&thread, NULL, finish_racing, req) == 0)
        return pthread_detach(thread);
    racers--;
    return eg_finish(req, EG_ENOMEM);
}

/* ---- Suspended, and answered by a task ---- */

static eg_job *job;

static int answer(void *req) {
    crash_if_in(req, "task");
    if (eg_query(req, "unreadable"))
        eg_send(req, 200, NULL, mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    return eg_text(req, 200, eg_request_id(NULL));
}

static void answered(void *req, int result) {
    eg_finish(req, result);
}

static int delegate(eg_request *req) {
    int error = eg_suspend(req, 0, NULL);
    if (!error)
        eg_submit(job, req);
    while (!error && eg_query(req, "outlast") && !eg_should_give_up(req))
        usleep(1000);
    return error;
}

static int delegate_parked(eg_request *req) {
    return eg_text(req, 200, eg_strerror(eg_submit(job, parked)));
}

static int filter(eg_request *req) {
    int error = eg_set_header(req, "Before", "1");
    if (!error)
        error = eg_next(req);
    return error ? error : eg_set_header(req, "After", eg_format(req, "%s", eg_request_id(req)));
}

static int init(eg_mount *mount) {
    static int mounts;
    job = eg_add_job(mount, "answer", "admin", answer, answered);
    return eg_mount_set_state(mount, mounts++ ? "handler" : "filter") ||
           eg_route(mount, "/download", download) || eg_route_streamed(mount, "/upload", upload) ||
           eg_route(mount, "/collected", upload) || eg_route_streamed(mount, "/echo", echo) ||
           eg_route_streamed(mount, "/ignore", ignore) || eg_route(mount, "/tick", tick) ||
           eg_route(mount, "/event", event) || eg_route(mount, "/park", park) ||
           eg_route_streamed(mount, "/park-streamed", park) || eg_route(mount, "/wake", wake) ||
           eg_route(mount, "/race", race) || eg_route(mount, "/delegate", delegate) ||
           eg_route(mount, "/delegate-parked", delegate_parked);
}

static void stop(eg_module *module) {
    while (racers > 0)
        usleep(1000);
    (void)module;
    eg_log(NULL, EG_LOG_NOTICE, "streams has stopped");
}

EG_MODULE(streams, .stop = stop, .init = init, .filter = filter);
