/* Two functions of the server are replaced, by the linker's --wrap: the one that loads a module,
 * and the one that gives tasks to an executor's threads. */
#include "rig.h"

#include "base/log.h"
#include "dispatch/dispatch.h"
#include "dispatch/dispatcher.h"
#include "front_rig.h"
#include "http/http1.h"
#include "servlet/api/response.h"
#include "servlet/lifecycle.h"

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
    struct dispatch dispatch;
    struct dispatcher dispatcher;
    struct stepper stepper;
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

/* ---- The loops ---- */

static void ignore(struct dispatch *dispatch) {
    (void)dispatch;
}

static void start_site(void) {
    struct diagnostics diag = {0};
    rig.site.config = &rig.config;
    REQUIRE(site_load(&rig.site, &diag) && site_start(&rig.site, &diag));
    for (size_t i = 0; i < rig.config.executor_count; i++) {
        struct executor_settings settings = rig.config.executors[i].effective;
        settings.min_spare_threads = 0;
        site_set_executor(&rig.site, i, &settings);
    }
}

void rig_open(void) {
    char text[sizeof CONFIG + PATH_MAX];
    snprintf(text, sizeof text, CONFIG, scratch_folder());
    read_own_config(&rig.document, &rig.config, text);
    log_set_level(LEVEL_ERROR);
    list_init(&rig.held);
    start_site();
    front_rig_open(&rig.config);

    dispatch_open(&rig.dispatch, &rig.site, ignore);
    union channel_files files = front_rig_switch(1, rig.site.lane_count);
    REQUIRE(dispatcher_open(&rig.dispatcher, &rig.dispatch, files, 1) == 0);
    stepper_attach(&rig.stepper, &rig.dispatcher.loop);
}

static bool receive(void) {
    char piece[16384];
    ssize_t count = recv(rig.client, piece, sizeof piece, 0);
    if (count > 0)
        append(&rig.received, piece, (size_t)count);
    return count > 0;
}

static void settle(bool holds) {
    const struct shared_ring *responses = rig.dispatcher.channel.out.shared;
    for (bool going = true; going;) {
        going = front_rig_turn();
        going |= stepper_turn(&rig.stepper);
        going |= responses->read != responses->written;
        going |= !holds && run_tasks(&rig.held);
        going |= front_rig_run_disk();
        going |= receive();
    }
}

/* ---- The client ---- */

void rig_connect(void) {
    rig.client = front_rig_connect();
}

void rig_send(struct bytes piece, bool holds) {
    ssize_t count = send(rig.client, piece.data, piece.size, MSG_NOSIGNAL);
    REQUIRE(count == (ssize_t)piece.size || errno == EPIPE);
    settle(holds);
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
    front_rig_require_empty();
    REQUIRE(rig.site.bodies.response_bytes == 0);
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
