/* Runs a helper process and collects its outcome. A module that hangs or crashes there takes only
 * that process with it. */
#include "supervisor/spawn/helper.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/must.h"
#include "config/schema/value.h"
#include "ipc/protocol.h"
#include "supervisor/spawn/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    MAX_RETRY_AFTER_MS = 600000,
    MAX_EXTRA_REQUESTS = 10,
};

struct helper {
    uv_async_t *wake;
    struct snapshot *snapshot; /* which the process runs from */
    const struct plugin_config *line;
    uv_process_t process;
    struct ipc_socket ipc;
    int64_t started_ms, heard_ms; /* `heard_ms` is 0 before the first report */
    bool is_running;
    json_t *value;
    int64_t report_count;
    json_t *answer; /* NULL until there is one */
    struct helper_outcome outcome;
};

/* Takes `answer`, and drops it if there is an answer already. */
static void note_answer(struct helper *helper, json_t *answer) {
    if (helper->answer)
        json_decref(answer);
    else
        helper->answer = answer;
}

/* The number comes from a module, so it may be anything. */
static int64_t bounded_at(const json_t *message, const char *key, int64_t most) {
    return json_integer_at(message, key) > 0 ? earlier(json_integer_at(message, key), most) : 0;
}

static void on_message(struct ipc_socket *ipc, json_t *message) {
    struct helper *helper = container_of(ipc, struct helper, ipc);
    json_t *value = json_object_get(message, "value");
    if (value && helper->line->kind == PLUGIN_CENTRE) {
        json_decref(helper->value);
        helper->value = json_incref(value);
        helper->report_count++;
        helper->heard_ms = clock_ms();
        uv_async_send(helper->wake);
        return;
    }
    helper->outcome = (struct helper_outcome){
        .is_ok = json_true_at(message, "ok"),
        .is_refused = json_true_at(message, "refused"),
        .extra_requests = bounded_at(message, "extra_requests", MAX_EXTRA_REQUESTS),
        .retry_after_ms = bounded_at(message, "retry_after_ms", MAX_RETRY_AFTER_MS)};
    json_decref(helper->answer);
    helper->answer = json_textf("%.1024s", json_text_at(message, "answer"));
}

static void on_exit_of_process(uv_process_t *process, int64_t status, int signal_number) {
    struct helper *helper = container_of(process, struct helper, process);
    /* libuv reaps all ended processes and then calls back for each, even for a handle that an
     * earlier callback has closed. */
    if (uv_is_closing((uv_handle_t *)process))
        return;
    const char *name = sigabbrev_np(signal_number);
    helper->is_running = false;
    ipc_drain(&helper->ipc);
    note_answer(helper, signal_number
                            ? json_textf("its process was ended by SIG%s", name ? name : "?")
                            : json_textf("its process exited with status %d", (int)status));
    uv_async_send(helper->wake);
}

static void time_out(struct helper *helper, const char *what, int64_t limit_ms) {
    char memory[32];
    struct text limit = TEXT_IN(memory);
    value_print(&limit, VALUE_DURATION, limit_ms);
    note_answer(helper, json_textf("%s%s", what, text_end(&limit)));
    kill(-helper->process.pid, SIGKILL);
}

/* Returns 0 or -errno. */
static int start_process(struct helper *helper, size_t module, int error_log) {
    int files[] = {open(helper->snapshot->document_file, O_RDONLY | O_CLOEXEC), -1};
    if (files[0] >= 0)
        files[1] = open(helper->snapshot->copies[module], O_RDONLY | O_CLOEXEC);
    struct spawn spawn = {.flag =
                              helper->line->kind == PLUGIN_CENTRE ? WATCHER_FLAG : NOTIFIER_FLAG,
                          .error_log = error_log,
                          .slots = files,
                          .slot_count = array_length(files),
                          .config = &helper->snapshot->config,
                          .own_lines = helper->line,
                          .own_line_count = 1,
                          .leads_group = true,
                          .on_exit = on_exit_of_process};
    int error = files[1] < 0
                    ? -errno
                    : spawn_self(helper->wake->loop, &helper->process, &helper->ipc, &spawn);
    for (size_t i = 0; i < array_length(files); i++)
        if (files[i] >= 0)
            close(files[i]);
    return error;
}

struct helper *helper_start(const struct helper_context *context, const struct plugin_config *line,
                            json_t *job) {
    struct helper *helper = must(malloc(sizeof *helper));
    struct snapshot *snapshot = snapshot_keep(context->snapshot);
    int64_t module = json_integer_at(snapshot_type_of(snapshot, line), "module");
    *helper = (struct helper){.wake = context->wake,
                              .snapshot = snapshot,
                              .line = line,
                              .started_ms = clock_ms(),
                              .ipc = {.on_message = on_message, .closed = true}};
    int error = (uint64_t)module < snapshot->config.module_count
                    ? start_process(helper, (size_t)module, context->error_log)
                    : -EINVAL;
    json_put_integer(job, "line", (int64_t)line->index);
    json_put_integer(job, "module", module);
    json_put_integer(job, "supervisor", getpid());
    ipc_send(&helper->ipc, job);
    helper->is_running = !error;
    if (error)
        note_answer(helper, json_textf("its process cannot be started: %s", strerror(-error)));
    return helper;
}

json_t *helper_take_value(struct helper *helper) {
    json_t *value = helper->value;
    helper->value = NULL;
    return value;
}

int64_t helper_report_count(const struct helper *helper) {
    return helper->report_count;
}

const struct helper_outcome *helper_review(struct helper *helper, int64_t max_silence_ms) {
    int64_t timeout_ms = helper->line->timeout_ms;
    if (!helper->is_running) {
        helper->outcome.answer = json_string_value(helper->answer);
        return &helper->outcome;
    }
    if (!helper->heard_ms && helper_age_ms(helper) >= timeout_ms + HELPER_GRACE_MS)
        time_out(helper, "no answer within timeout=", timeout_ms);
    else if (helper->heard_ms && clock_ms() - helper->heard_ms >= max_silence_ms)
        time_out(helper, "no report for ", max_silence_ms);
    return NULL;
}

int64_t helper_age_ms(const struct helper *helper) {
    return clock_ms() - helper->started_ms;
}

void helper_free(struct helper *helper) {
    if (helper->is_running) {
        kill(-helper->process.pid, SIGKILL);
        waitpid(helper->process.pid, NULL, 0);
    }
    json_decref(helper->value);
    json_decref(helper->answer);
    snapshot_release(helper->snapshot);
    spawn_close(&helper->process, &helper->ipc, helper);
}
