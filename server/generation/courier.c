/* It reads the secrets while it is still the supervisor's user, and loads the module afterwards. */
#include "generation/courier.h"

#include "base/log.h"
#include "base/must.h"
#include "generation/inheritance.h"
#include "host/process.h"
#include "ipc/job.h"
#include "ipc/report_head.h"
#include "servlet/bindings.h"

#include <fcntl.h>
#include <sys/prctl.h>

static struct {
    struct inheritance inherited;
    struct eg_module module;
    struct binding binding;
    struct report report;
} self;

static bool prepare(const json_t *job) {
    struct config *config = &self.inherited.config;
    size_t module = (size_t)json_integer_at(job, "module");
    for (int fd = SLOT_CHANNEL; fd <= COURIER_MODULE; fd++)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    if (!inheritance_read_config(&self.inherited, COURIER_DOCUMENT, &self.report))
        return false;
    const struct outlet *line = &config->notifiers[json_integer_at(job, "line")];
    /* The supervisor's own deadline is earlier, but it may be gone by then. */
    alarm((unsigned)(line->timeout_ms + COURIER_GRACE_MS) / 1000 + 2);
    log_set_level((enum log_level)config->log_level);
    if (!binding_read_options(&self.binding, line, true, &config->arena, &self.report) ||
        !process_become(config, &self.report))
        return false;
    prctl(PR_SET_DUMPABLE, 0); /* neither a core dump nor the User's processes get the secrets */
    return module_load(&self.module, &config->modules[module],
                       inheritance_module_path(&config->arena, COURIER_MODULE), &self.report) &&
           binding_check(&self.binding, &self.module, 1, &self.report);
}

static bool deliver(const json_t *job, struct text *answer) {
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
    eg_message message = {.id = json_text_at(job, "id"),
                          .host = json_string_value(host_name()),
                          .alarms = list,
                          .count = count,
                          .timeout_ms = (int)self.binding.options.outlet->timeout_ms};
    current_module = &self.module;
    int result = self.binding.type.notifier->send(&message, &self.binding.options);
    message.answer[sizeof message.answer - 1] = '\0';
    binding_mask(&self.binding, message.answer, answer);
    if (answer->size == 0)
        text_format(answer, "its send returned %s", module_result(result).text);
    return result == 0;
}

void courier_main(void) {
    char memory[1024];
    struct text answer = TEXT_IN(memory);
    bool is_delivered = false;
    prctl(PR_SET_NAME, "eagerd"); /* it would be "exe" */
    process_ignore_reload_signals();
    json_t *job = job_read();
    if (job && prepare(job))
        is_delivered = deliver(job, &answer);
    else if (self.report.lines.data)
        text_bytes(&answer, self.report.lines.data, strcspn(self.report.lines.data, "\n"));
    fflush(NULL);
    job_answer(json_pack("{s:b, s:o}", "ok", is_delivered, "answer", json_text(text_end(&answer))));
}
