/* An example task wrapper. Many libraries keep a tag for their own log or traces in a thread-local
 * variable. This wrapper sets such a tag to the request's id, and carries it into the tasks that
 * the request submits.
 *
 *     <Executor default>
 *         TaskWrapper logtag
 *     </Executor> */
#include <eagerd_hooks.h>

#include <stdlib.h>
#include <string.h>

/* ---- A stand-in for such a library ---- */

static _Thread_local const char *tag;

static void library_call(const char *what) {
    eg_log(NULL, EG_LOG_NOTICE, "library: %s, tagged %s", what, tag ? tag : "with nothing");
}

/* ---- The wrapper ---- */

/* Copies the tag, since the task may outlive the request. */
static void *capture(void) {
    return tag ? strdup(tag) : NULL;
}

static void around(eg_task *task, void *captured) {
    tag = captured ? captured : eg_request_id(NULL);
    eg_task_run(task);
    tag = NULL; /* the thread goes on to other work */
}

static int start(eg_module *module) {
    return eg_set_wrapper(module,
                          &(eg_wrapper){.capture = capture, .around = around, .release = free});
}

/* ---- A route to try it with, whose code knows nothing of tags ---- */

static int ship(void *data) {
    (void)data;
    library_call("shipping");
    return 0;
}

static int order(eg_request *req) {
    library_call("ordering");
    if (eg_submit(eg_state(req), NULL) != 0)
        return eg_text(req, 503, "too many orders");
    return eg_text(req, 202, "ordered");
}

static int init(eg_mount *mount) {
    eg_mount_set_state(mount, eg_add_job(mount, "ship", NULL, ship, NULL));
    return eg_route(mount, "POST /", order);
}

EG_MODULE(logtag, .start = start, .init = init);
