/* Two functions of the server are replaced, by the linker's --wrap: the one that loads a module,
 * and the one that gives tasks to an executor's threads. */
#include "rig.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "http/http1.h"
#include "net/acceptor.h"
#include "net/connection.h"
#include "servlet/api/response.h"
#include "servlet/lifecycle.h"

#include <poll.h>
#include <stdlib.h>

/* The limits are low, so that short inputs reach them. */
static const char CONFIG[] = "SpoolDir \"%s\"\n"
                             "Timeout 1h\n"
                             "KeepAliveTimeout 1h\n"
                             "RequestReadTimeout header=0 body=0\n"
                             "MaxKeepAliveRequests 40\n"
                             "LimitRequestLine 256\n"
                             "LimitRequestFieldSize 128\n"
                             "LimitRequestFields 6\n"
                             "LimitRequestBody 300\n"
                             "Redirect /r /e\n"
                             "LoadModule echo none.so\n"
                             "<Location /e>\n"
                             "    SetHandler echo\n"
                             "</Location>\n";

static struct {
    struct document document;
    struct config config;
    struct site site;
    struct access_logs logs;
    struct network first, next;
    struct loop first_loop, next_loop;
    struct list held; /* tasks */
    int client;
    struct buffer received;
} rig;

/* ---- The module ---- */

static void add_line(struct buffer *seen, const char *name, const char *value) {
    append_text(seen, name);
    append_text(seen, "=");
    append_text(seen, value ? value : "(none)");
    append_text(seen, "\n");
}

/* Looks behind the handle, to see more than a module can. */
static int echo(eg_request *handle) {
    struct eg_request *request = current_handle.request;
    struct buffer seen = {0};
    const void *body;
    size_t size;
    add_line(&seen, eg_method(handle), eg_target(handle));
    add_line(&seen, eg_protocol(handle), eg_path(handle));
    add_line(&seen, "rest", eg_path_param(handle, "rest"));
    add_line(&seen, "query", request->query);
    for (size_t i = 0; i < request->headers.count; i++)
        add_line(&seen, request->headers.lines[i].name, request->headers.lines[i].value);
    REQUIRE(eg_body(handle, &body, &size) == 0);
    REQUIRE(size <= (size_t)request->location->limits.body);
    append(&seen, body, size);
    const char *copy = arena_copy(&request->arena, seen.data, seen.size);
    int error = response_set(request, 200, "text/plain", copy, seen.size);
    buffer_free(&seen);
    return error;
}

static int init(eg_mount *mount) {
    return eg_route(mount, "/{rest...}", echo);
}

bool load_echo(struct eg_module *module, const struct module_config *config, const char *file,
               struct diagnostics *diag) __asm__("__wrap_module_load");

bool load_echo(struct eg_module *module, const struct module_config *config, const char *file,
               struct diagnostics *diag) {
    static const eg_descriptor descriptor = {.name = "echo", .init = init};
    (void)file, (void)diag;
    *module = (struct eg_module){.config = config, .descriptor = &descriptor};
    return true;
}

/* ---- The executor ---- */

void hold_tasks(struct executor *executor, struct list *tasks,
                bool gives_way) __asm__("__wrap_executor_submit_batch");

void hold_tasks(struct executor *executor, struct list *tasks, bool gives_way) {
    (void)executor, (void)gives_way;
    list_splice(&rig.held, tasks);
}

static bool end_tasks(enum task_state state) {
    bool any = !list_empty(&rig.held);
    while (!list_empty(&rig.held)) {
        struct task *task = container_of(list_remove(rig.held.next), struct task, link);
        task->started_us = task->returned_us = clock_us();
        if (state == TASK_COMPLETED)
            task->run(task);
        task->state = state;
        task->finish(task);
    }
    return any;
}

/* ---- The loops ---- */

static void ignore(void *argument) {
    (void)argument;
}

static void open_network(struct network *network, struct loop *loop, int relay_send,
                         int relay_receive) {
    *network = (struct network){.inputs = {.site = &rig.site,
                                           .logs = &rig.logs,
                                           .listener_kinds = "",
                                           .relay_send = relay_send,
                                           .relay_receive = relay_receive,
                                           .notify = ignore},
                                .config = &rig.config,
                                .loops = loop,
                                .loop_count = 1};
    REQUIRE(loop_init(loop, network, 0) == 0);
    uv_timer_stop(&loop->sweep);
}

void rig_open(void) {
    char text[sizeof CONFIG + PATH_MAX];
    struct diagnostics diag = {0};
    int relay[2];
    snprintf(text, sizeof text, CONFIG, scratch_folder());
    read_own_config(&rig.document, &rig.config, text);
    log_set_level(LEVEL_ERROR);
    parser_prepare();
    list_init(&rig.held);
    rig.site.config = &rig.config;
    REQUIRE(site_load(&rig.site, &diag) && site_start(&rig.site, &diag));
    for (size_t i = 0; i < rig.config.executor_count; i++) {
        struct executor_settings settings = rig.config.executors[i].effective;
        settings.min_spare_threads = 0;
        site_set_executor(&rig.site, i, &settings);
    }
    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, relay) == 0);
    open_network(&rig.first, &rig.first_loop, relay[0], -1);
    open_network(&rig.next, &rig.next_loop, -1, relay[1]);
    REQUIRE(acceptor_open(&rig.next) == 0);
}

/* Returns whether the loop has more to do. A watch that one run starts takes effect in the next. */
static bool turn(struct loop *loop) {
    uv_run(&loop->uv, UV_RUN_NOWAIT);
    uv_run(&loop->uv, UV_RUN_NOWAIT);
    return poll(&(struct pollfd){uv_backend_fd(&loop->uv), POLLIN, 0}, 1, 0) > 0;
}

static bool receive(void) {
    char piece[16384];
    ssize_t count = recv(rig.client, piece, sizeof piece, 0);
    if (count > 0)
        append(&rig.received, piece, (size_t)count);
    return count > 0;
}

static void settle(bool holds) {
    for (bool going = true; going;) {
        going = turn(&rig.first_loop);
        if (rig.first.mode == MODE_RETIRING)
            going |= turn(&rig.next_loop);
        going |= !holds && end_tasks(TASK_COMPLETED);
        going |= receive();
    }
}

/* ---- The client ---- */

void rig_connect(void) {
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    rig.client = ends[0];
    rig.first.mode = rig.first_loop.mode = MODE_SERVING;
    struct handover_state handover_state = {.peer = address_of_local_client(),
                                            .since_ms = clock_ms()};
    connection_arrive(must(connection_new(&rig.first_loop, ends[1], &handover_state, false)));
}

void rig_send(struct bytes piece, bool holds) {
    ssize_t count = send(rig.client, piece.data, piece.size, MSG_NOSIGNAL);
    REQUIRE(count == (ssize_t)piece.size || errno == EPIPE);
    settle(holds);
}

void rig_retire(bool has_crashed) {
    network_set_mode(&rig.first, MODE_RETIRING);
    if (has_crashed)
        end_tasks(TASK_CANCELLED);
    settle(false);
}

static bool starts_with(struct bytes bytes, const char *text) {
    return bytes.data[0] == text[0] && bytes.size >= strlen(text) &&
           memcmp(bytes.data, text, strlen(text)) == 0;
}

static struct buffer without_what_varies(struct bytes rest) {
    struct buffer kept = {0};
    while (rest.size > 0) {
        size_t interim = starts_with(rest, HTTP1_CONTINUE) ? strlen(HTTP1_CONTINUE) : 0;
        if (interim)
            rest = BYTES(rest.data + interim, rest.size - interim);
        else if (starts_with(rest, "Date: ") || starts_with(rest, "X-Request-Id: "))
            take_until(&rest, '\n');
        else
            append(&kept, take_piece(&rest, 0).data, 1);
    }
    return kept;
}

struct buffer rig_finish(void) {
    shutdown(rig.client, SHUT_WR);
    settle(false);
    REQUIRE(rig.first.open_connections + rig.next.open_connections == 0);
    REQUIRE(rig.site.bodies.held == 0);
    close(rig.client);
    struct buffer answers = without_what_varies(BYTES(rig.received.data, rig.received.size));
    buffer_free(&rig.received);
    return answers;
}

struct buffer rig_answers_to(struct bytes requests) {
    rig_connect();
    rig_send(requests, false);
    return rig_finish();
}
