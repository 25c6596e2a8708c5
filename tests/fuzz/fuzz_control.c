/* The control socket, with the verbs that read their arguments: set and reset. A client gets one
 * answer, the same however its bytes are split. A refusal changes nothing, and the settings stay
 * valid. The input is a plan, a line feed, and what the client sends. */
#include "fuzz.h"

#include "base/log.h"
#include "base/must.h"
#include "supervisor/alarms/alarms.h"
#include "supervisor/centres/centres.h"
#include "supervisor/children/child.h"
#include "supervisor/control/socket.h"
#include "supervisor/live_settings.h"
#include "supervisor/settings/layers.h"
#include "supervisor/status/queries.h"

#include <errno.h>
#include <fcntl.h>

static struct supervisor state;
static struct snapshot snapshot;
static struct control control;

/* ---- The rest of a supervisor, which has no generation, centre or alarm ---- */

void child_send_settings(struct child *child, json_t *settings) {
    (void)child;
    json_decref(settings);
}

void alarms_set_rules(struct alarms *alarms, struct layers *layers, const json_t *changes) {
    (void)alarms, (void)layers, (void)changes;
}

void alarms_note_refusal(struct alarms *alarms, const char *cause) {
    (void)alarms, (void)cause;
}

bool centres_apply_next(struct centres *centres, struct centre_result *result) {
    (void)centres, (void)result;
    return false;
}

void centres_retry_refused(struct centres *centres) {
    (void)centres;
}

void query_sync(struct client *client, json_t *result) {
    client_answer(client, result);
}

static void on_request(struct client *client, json_t *request) {
    if (message_is(request, "set") || message_is(request, "reset"))
        live_settings_add_command(client, request);
    else
        client_fail(client, json_text_at(request, "type"));
}

static void review(struct supervisor *supervisor) {
    live_settings_review_commands(supervisor);
    control_review(&control);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    struct diagnostics diag = {0};
    struct list *lists[] = {&state.children, &state.set_commands, &state.clients};
    for (size_t i = 0; i < array_length(lists); i++)
        list_init(lists[i]);
    read_own_config(&snapshot.document, &snapshot.config,
                    "<Executor db>\nMaxThreads 8\nMinSpareThreads 4\n</Executor>\n");
    log_set_level(LEVEL_ERROR);
    layers_init(&state.layers);
    state.layers.config = &snapshot.config;
    state.current = &snapshot;
    state.review = review;
    state.runtime.folder = open(scratch_folder(), O_DIRECTORY);
    control.on_request = on_request;
    REQUIRE(uv_loop_init(&state.uv) == 0 && control_open(&control, &state, &diag));
    return 0;
}

/* ---- The client ---- */

static void send_piece(int fd, struct bytes piece) {
    ssize_t count = send(fd, piece.data, piece.size, MSG_NOSIGNAL);
    REQUIRE(count == (ssize_t)piece.size || errno == EPIPE || errno == ECONNRESET);
    uv_run(&state.uv, UV_RUN_NOWAIT);
}

/* With no plan, it sends all in one piece. */
static struct buffer ask(struct bytes rest, const struct bytes *plan) {
    struct sockaddr_un address = runtime_dir_control_address(state.runtime.folder);
    struct buffer answer = {0};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    REQUIRE(connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    uv_run(&state.uv, UV_RUN_NOWAIT);
    if (!plan)
        send_piece(fd, rest);
    for (size_t i = 0; plan && rest.size > 0; i++)
        send_piece(fd, take_piece(&rest, plan_step(*plan, i)));
    shutdown(fd, SHUT_WR);
    while (buffer_read(&answer, fd, SIZE_MAX) == -EAGAIN)
        uv_run(&state.uv, UV_RUN_NOWAIT);
    close(fd);
    REQUIRE(list_empty(&state.clients));
    return answer;
}

static void check_outcome(const struct buffer *answer) {
    struct diagnostics diag = {0};
    json_t *message = json_loadb(answer->data, answer->size, 0, NULL);
    REQUIRE(message_is(message, "result") || message_is(message, "error"));
    REQUIRE(message_is(message, "result") || list_empty(&state.layers.eagerctl));
    json_t *merged = layers_merge(&state.layers, current_base(&state.layers), &diag);
    REQUIRE(merged != NULL);
    json_decref(merged);
    json_decref(message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct bytes sent = BYTES(data, size), plan = take_until(&sent, '\n');
    struct buffer whole = ask(sent, NULL);
    check_outcome(&whole);
    layers_free(&state.layers);
    struct buffer split = ask(sent, &plan);
    layers_free(&state.layers);
    REQUIRE(are_alike(&whole, &split));
    buffer_free(&whole);
    buffer_free(&split);
    return 0;
}
