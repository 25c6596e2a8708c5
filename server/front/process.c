/* The front's end of the IPC socket to the supervisor. It answers each command with "done", and a
 * command that fails has changed nothing. */
#include "front/process.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/heap.h"
#include "base/log.h"
#include "base/must.h"
#include "base/private_fds.h"
#include "base/uv_loop.h"
#include "front/configs.h"
#include "front/exchange/access_log.h"
#include "front/exchange/log_files.h"
#include "front/front.h"
#include "ipc/inherited.h"
#include "ipc/ipc_socket.h"
#include "ipc/protocol.h"
#include "os/process.h"
#include "tls/allocator.h"

#include <setjmp.h>
#include <sys/prctl.h>

enum {
    CUT_WAIT_MS = 1000 /* for a disk that hangs */
};

static struct {
    struct front_main main;
    struct ipc_socket ipc;
    uv_loop_t uv;
    uv_timer_t heartbeat;
    size_t loop_count;
    struct front_config *candidate; /* loaded, and not yet in force */
    int candidate_log;              /* its error log */
    int64_t reported_sweep_ms, cut_ms;
    jmp_buf out_of_memory_exit;
} self = {.candidate_log = -1};

/* ---- Loading a config ---- */

static void discard_candidate(void) {
    front_config_free(self.candidate);
    self.candidate = NULL;
    if (self.candidate_log >= 0)
        private_fd_close(self.candidate_log);
    self.candidate_log = -1;
    log_files_tidy();
}

static bool is_empty(int fd) {
    return lseek(fd, 0, SEEK_END) == 0;
}

/* The first config's User is the front's for good. The front starts private, and stays so if it has
 * been given a key. It also does if it changes its user: a module could open its memory now, and
 * read a key that a later reload brings from a file that only root may read. Otherwise the
 * supervisor's tracers may attach, also under Yama. */
static bool start(const struct config *config, const struct ipc_files *files,
                  struct diagnostics *diag) {
    uid_t supervisors_uid = geteuid();
    if (!process_switch_user_privately(config, diag))
        return false;
    self.main.tickets = files->each[LOAD_TICKETS];
    files->each[LOAD_TICKETS] = -1;
    process_set_private(geteuid() != supervisors_uid || !is_empty(files->each[LOAD_CREDENTIALS]) ||
                        !is_empty(self.main.tickets));
    prctl(PR_SET_PTRACER, getppid());
    int error = log_start(STDERR_FILENO, (enum log_level)config->logs.level);
    if (error)
        return diag_add(diag, NOWHERE, "cannot start the log: %s", strerror(-error));
    return front_open(&self.main, &self.uv, self.loop_count, diag);
}

static bool make_contexts(struct front_config *setup, const struct credentials *credentials,
                          struct diagnostics *diag) {
    tls_take_memory_failure();
    bool is_good = tls_contexts_make(&setup->tls, setup->config, credentials, diag);
    if (!tls_take_memory_failure())
        return is_good;
    diag_free(diag);
    return diag_add(diag, NOWHERE, "the front is out of memory for the certificates");
}

/* From the first key on, no process of the same user may read this one's memory or descriptors. */
static bool load_certificates(struct front_config *setup, int fd, struct diagnostics *diag) {
    struct credentials credentials = {0};
    if (!is_empty(fd))
        process_set_private(true);
    lseek(fd, 0, SEEK_SET);
    int error = credentials_receive(&credentials, fd);
    bool is_good =
        error ? diag_add(diag, NOWHERE, "cannot read the certificates: %s", strerror(-error))
              : make_contexts(setup, &credentials, diag);
    credentials_free(&credentials);
    return is_good;
}

/* A config that is built from a snapshot has no listeners, so the command describes them. */
static void add_listens(struct config *config, const json_t *listens) {
    config->listen_count = json_array_size(listens);
    config->listens =
        must(arena_zalloc(&config->arena, config->listen_count * sizeof *config->listens));
    for (size_t i = 0; i < config->listen_count; i++) {
        const json_t *each = json_array_get(listens, i);
        config->listens[i].written.text =
            must(arena_string(&config->arena, json_text_at(each, "text")));
        config->listens[i].is_secure = json_true_at(each, "is_secure");
    }
}

static bool load_candidate(const json_t *message, const struct ipc_files *files,
                           struct diagnostics *diag) {
    struct front_config *setup = self.candidate = front_config_new();
    if (!inherited_read_document(&setup->own_document, files->each[LOAD_DOCUMENT], diag))
        return false;
    const struct config *config = setup->config = &setup->own_config;
    config_build(&setup->own_config, &setup->own_document, diag);
    add_listens(&setup->own_config, json_object_get(message, "listens"));
    const int *logs = files->each + LOAD_LISTS;
    self.candidate_log = files->each[LOAD_ERROR_LOG];
    files->each[LOAD_ERROR_LOG] = -1;
    return diag->count == 0 && (self.main.is_open || start(config, files, diag)) &&
           load_certificates(setup, files->each[LOAD_CREDENTIALS], diag) &&
           front_config_open(setup, logs, logs + config->logs.access_file_count, self.loop_count,
                             diag);
}

/* No lock is held. Scratch memory may leak. */
static void give_up_loading(void) {
    longjmp(self.out_of_memory_exit, 1);
}

/* A config that does not fit in memory must not end the connections. */
static void load(const json_t *message, const struct ipc_files *files, struct diagnostics *diag) {
    struct shortage_policy usual = on_out_of_memory;
    discard_candidate();
    if (self.main.is_open)
        on_out_of_memory = (struct shortage_policy){.give_up = give_up_loading};
    if (setjmp(self.out_of_memory_exit) != 0) {
        on_out_of_memory = usual;
        discard_candidate();
        diag_add(diag, NOWHERE, "the front is out of memory");
        return;
    }
    if (!load_candidate(message, files, diag))
        discard_candidate();
    on_out_of_memory = usual;
}

/* ---- Commands ---- */

static void connect_generation(const json_t *message, struct ipc_files *files,
                               struct diagnostics *diag) {
    front_connect(&self.main, (unsigned)json_integer_at(message, "generation"),
                  (pid_t)json_integer_at(message, "pid"), (const void *)files->each, diag);
    files->count = 0;
}

static void switch_generation(const json_t *message) {
    struct front_config *setup = json_true_at(message, "config") ? self.candidate : NULL;
    if (setup) {
        self.candidate = NULL;
        log_redirect(self.candidate_log, (enum log_level)setup->config->logs.level);
        discard_candidate();
    }
    if (json_true_at(message, "retire"))
        front_set_mode(&self.main, FRONT_RETIRING, setup ? setup->listeners : NULL);
    front_switch(&self.main, (unsigned)json_integer_at(message, "generation"), setup);
}

static void reopen(const struct ipc_files *files) {
    log_redirect(files->each[0], (enum log_level)self.main.current->config->logs.level);
    access_logs_reopen(self.main.current->logs, files->each + 1);
}

static void announce_stop(void) {
    self.main.front.server_stops = true;
    front_set_mode(&self.main, FRONT_ANNOUNCED, NULL);
}

static void stop(bool at_once) {
    if (!self.main.is_open)
        uv_stop(&self.uv);
    else if (at_once)
        front_set_mode(&self.main, FRONT_CUTTING, NULL);
    else
        front_stop(&self.main);
    discard_candidate();
}

static void obey(const json_t *message, struct ipc_files *files, struct diagnostics *diag) {
    unsigned generation = (unsigned)json_integer_at(message, "generation");
    if (message_is(message, "load"))
        load(message, files, diag);
    else if (message_is(message, "discard"))
        discard_candidate();
    else if (message_is(message, "stop") || message_is(message, "stop-now"))
        stop(message_is(message, "stop-now"));
    else if (!self.main.is_open)
        diag_add(diag, NOWHERE, "the front has not started");
    else if (message_is(message, "connect"))
        connect_generation(message, files, diag);
    else if (message_is(message, "switch"))
        switch_generation(message);
    else if (message_is(message, "give-up"))
        front_give_up(&self.main, generation, json_true_at(message, "ended"));
    else if (message_is(message, "no-generation"))
        front_expect_no_generation(&self.main);
    else if (message_is(message, "announce-stop"))
        announce_stop();
    else if (message_is(message, "reopen"))
        reopen(files);
}

static void answer(const json_t *question) {
    json_t *body = front_report(&self.main);
    json_put_integer(body, "dropped_log_lines",
                     json_integer_at(body, "dropped_log_lines") + (int64_t)log_dropped());
    ipc_send(&self.ipc, json_pack("{s:s, s:O, s:o}", "type", "answer", "id",
                                  json_object_get(question, "id"), "body", body));
}

static void on_message(struct ipc_socket *ipc, json_t *message) {
    struct diagnostics diag = {0};
    struct ipc_files files = ipc_take_files(ipc, message);
    if (message_is(message, "ask")) {
        answer(message);
        return;
    }
    if (files.has_lost_one)
        diag_add(&diag, NOWHERE, "the front has no file descriptors left; raise their limit");
    else
        obey(message, &files, &diag);
    ipc_files_close(&files);
    ipc_send(ipc, message_with_text("done", diag.lines.data ? diag.lines.data : ""));
    diag_free(&diag);
    if (front_is_drained(&self.main))
        uv_stop(&self.uv);
}

/* ---- Events ---- */

static void on_end(struct ipc_socket *ipc) {
    (void)ipc;
    stop(false);
    if (self.main.is_open)
        front_expect_no_generation(&self.main);
}

static void report_generation(const char *type, _Atomic unsigned *generation) {
    unsigned number = atomic_exchange(generation, 0);
    if (number)
        ipc_send(&self.ipc, json_pack("{s:s, s:i}", "type", type, "generation", number));
}

static void on_progress(struct front_main *main) {
    report_generation("damaged", &main->front.damaged_generation);
    report_generation("lost", &main->front.lost_generation);
    if (front_is_drained(main))
        uv_stop(&self.uv);
}

static void on_heartbeat(uv_timer_t *timer) {
    int64_t swept_ms = front_oldest_sweep_ms(&self.main);
    if (swept_ms > self.reported_sweep_ms && self.ipc.output.size == 0)
        ipc_send(&self.ipc, json_pack("{s:s, s:I}", "type", "alive", "connections",
                                      (json_int_t)self.main.front.open_connections));
    self.reported_sweep_ms = self.main.is_open ? swept_ms : 0;
    if (self.main.mode == FRONT_CUTTING && !self.cut_ms)
        self.cut_ms = clock_ms();
    if (self.cut_ms && clock_ms() - self.cut_ms > CUT_WAIT_MS)
        uv_stop(timer->loop);
}

/* The supervisor logs the cause, since a write to the log from here could block. */
static void end_without_memory(void) {
    _exit(EXIT_OUT_OF_MEMORY);
}

static int fail_without_loop(int error) {
    json_t *message = json_pack("{s:s, s:o}", "type", "failed", "text",
                                json_textf("cannot start a front: %s\n", strerror(-error)));
    json_dumpfd(message, SLOT_IPC, JSON_COMPACT);
    write_all(SLOT_IPC, "\n", 1, NULL);
    json_decref(message);
    return EXIT_FAILURE;
}

int front_process_main(const char *argument) {
    process_set_private(true);
    prctl(PR_SET_NAME, "eagerd"); /* it would be "exe" */
    on_out_of_memory = (struct shortage_policy){.waits = true, .give_up = end_without_memory};
    process_ignore_operator_signals();
    heap_prepare();
    tls_watch_allocations();
    self.loop_count = strtoul(argument, NULL, 10);
    self.main = (struct front_main){.tickets = -1, .on_progress = on_progress};
    self.ipc = (struct ipc_socket){
        .on_message = on_message, .on_end = on_end, .limit = MAX_IPC_BYTES, .takes_files = true};
    int error = uv_loop_init(&self.uv);
    if (error)
        return fail_without_loop(error);
    if (ipc_open(&self.ipc, &self.uv, SLOT_IPC) != 0)
        return EXIT_FAILURE;
    uv_timer_init(&self.uv, &self.heartbeat);
    uv_timer_start(&self.heartbeat, on_heartbeat, HEARTBEAT_MS, HEARTBEAT_MS);
    uv_run(&self.uv, UV_RUN_DEFAULT);

    ipc_flush(&self.ipc);
    if (self.main.is_open && !front_is_drained(&self.main)) {
        log_files_flush();
        log_flush();
        _exit(EXIT_SUCCESS);
    }
    ipc_send(&self.ipc, message_new("drained"));
    ipc_close(&self.ipc, NULL);
    discard_candidate();
    front_close(&self.main);
    close_loop(&self.uv);
    log_flush();
    return EXIT_SUCCESS;
}
