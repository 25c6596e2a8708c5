/* Runs a helper process. The secrets are read before the switch to the config's User, and the
 * module is loaded after it. */
#include "generation/helper_process.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "generation/inherited.h"
#include "ipc/centre_message.h"
#include "ipc/job.h"
#include "ipc/json.h"
#include "ipc/protocol.h"
#include "ipc/report_head.h"
#include "os/forks.h"
#include "os/process.h"
#include "servlet/loader/plugins.h"

#include <sys/prctl.h>
#include <unistd.h>

struct helper_process {
    json_t *job;
    struct inherited inherited;
    struct eg_module module;
    struct binding binding;
    struct diagnostics diag;
};

/* ---- The start and the end ---- */

static _Noreturn void answer_with(json_t *outcome, bool is_ok, json_t *answer) {
    fflush(NULL);
    json_object_set_new(outcome, "ok", json_boolean(is_ok));
    json_object_set_new(outcome, "answer", answer);
    helper_answer(outcome);
}

static bool prepare(struct helper_process *helper, enum plugin_kind kind) {
    struct config *config = &helper->inherited.config;
    size_t module = (size_t)json_integer_at(helper->job, "module");
    forks_prepare();
    process_set_cloexec_on_all();
    if (!inherited_read_config(&helper->inherited, HELPER_DOCUMENT, &helper->diag))
        return false;
    const struct plugin_config *lines = kind == PLUGIN_CENTRE ? config->centres : config->notifiers;
    log_set_level((enum log_level)config->logs.level);
    if (!binding_read_options(&helper->binding, &lines[json_integer_at(helper->job, "line")], true,
                              &config->arena, &helper->diag) ||
        !process_switch_user(config, &helper->diag))
        return false;
    prctl(PR_SET_DUMPABLE, 0); /* neither a core dump nor the User's processes get the secrets */
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* only now, since a change of user undoes it */
    return getppid() == json_integer_at(helper->job, "supervisor") &&
           module_load(&helper->module, &config->modules[module],
                       inherited_module_path(&config->arena, HELPER_MODULE), &helper->diag) &&
           binding_check(&helper->binding, &helper->module, 1, &helper->diag);
}

/* Returns only if the module is ready to be called. The process ends with the supervisor. */
static void helper_process_begin(struct helper_process *helper, enum plugin_kind kind) {
    prctl(PR_SET_NAME, "eagerd"); /* it would be "exe" */
    process_ignore_reload_signals();
    helper->job = helper_read_job();
    if (!helper->job || !prepare(helper, kind)) {
        const char *cause = helper->diag.lines.data ? helper->diag.lines.data : "";
        answer_with(json_object(), false, json_textf("%.*s", (int)strcspn(cause, "\n"), cause));
    }
    current_module = &helper->module;
}

/* Answers the supervisor and exits. `result` and `answer` came from the module's function named
 * `callback`. `outcome` is an object with whatever else the supervisor is to know. */
static _Noreturn void helper_process_end(struct helper_process *helper, const char *callback,
                                         int result, char *answer, json_t *outcome) {
    char memory[1024];
    struct text masked = TEXT_IN(memory);
    answer[EG_ANSWER_BYTES - 1] = '\0';
    binding_mask(&helper->binding, answer, &masked);
    if (masked.size == 0)
        text_format(&masked, "its %s returned %s", callback, module_result(result).text);
    answer_with(outcome, result == 0, json_text(text_end(&masked)));
}

/* ---- A notifier process. The supervisor has done the queueing and the merging. ---- */

void notifier_process_main(void) {
    static struct helper_process self;
    helper_process_begin(&self, PLUGIN_NOTIFIER);
    const json_t *job = self.job;
    struct arena *arena = &self.inherited.config.arena;
    json_t *notice, *notices = json_object_get(job, "notices");
    size_t index, count = json_array_size(notices);
    eg_alarm *alarms = must(arena_alloc(arena, count * sizeof *alarms));
    const eg_alarm **list = must(arena_alloc(arena, count * sizeof(eg_alarm *)));
    json_array_foreach (notices, index, notice) {
        alarms[index] = (eg_alarm){.kind = json_text_at(notice, "kind"),
                                   .state = json_text_at(notice, "state"),
                                   .executor = json_text_at(notice, "executor"),
                                   .title = json_text_at(notice, "title"),
                                   .text = json_text_at(notice, "text"),
                                   .time_ms = json_integer_at(notice, "time_ms")};
        list[index] = &alarms[index];
    }
    struct send_call call = {
        .message = {.id = json_text_at(job, "id"),
                    .host = json_string_value(machine_name()),
                    .alarms = list,
                    .count = count,
                    .timeout_ms = (int)self.binding.options.plugin->timeout_ms}};
    int result = self.binding.type.notifier->send(&call.message, &self.binding.options);
    bool is_refused = call.refusals > 0 && result == EG_EINVAL;
    helper_process_end(&self, "send", result, call.message.answer,
                       json_pack("{s:b, s:I, s:I}", "refused", is_refused, "extra_requests",
                                 (json_int_t)(call.refusals - is_refused), "retry_after_ms",
                                 (json_int_t)call.retry_after_ms));
}

/* ---- A watcher process. It passes each value on unread, for the supervisor to judge. ---- */

enum {
    LEAST_GAP_MS = 100
};

static void pass_on(const void *value, size_t size, const char *version) {
    static int64_t last_ms;
    json_t *message = json_pack("{s:o}", "value", centre_message_make(value, size, version));
    char *line = must(json_dumps(message, JSON_COMPACT));
    if (dprintf(SLOT_IPC, "%s\n", line) < 0)
        _exit(EXIT_FAILURE);
    free(line);
    json_decref(message);
    int64_t rest_ms = last_ms ? last_ms + LEAST_GAP_MS - clock_ms() : 0;
    if (rest_ms > 0)
        usleep((useconds_t)rest_ms * 1000);
    last_ms = clock_ms();
}

void watcher_process_main(void) {
    static struct helper_process helper;
    helper_process_begin(&helper, PLUGIN_CENTRE);
    const struct plugin_config *line = helper.binding.options.plugin;
    struct watch_call call = {
        .watch = {.address = line->addresses[json_integer_at(helper.job, "address")],
                  .key = line->key,
                  .timeout_ms = (int)line->timeout_ms,
                  .every_ms = (int)json_integer_at(helper.job, "every_ms")},
        .report = pass_on};
    int result = helper.binding.type.centre->watch(&call.watch, &helper.binding.options);
    helper_process_end(&helper, "watch", result, call.watch.answer,
                       json_pack("{s:I}", "retry_after_ms", (json_int_t)call.retry_after_ms));
}
