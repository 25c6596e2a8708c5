/* Turns the supervisor's job into a call of a notifier's `send`. The supervisor has done the
 * queueing and the merging. */
#include "generation/helper/notifier_process.h"

#include "base/must.h"
#include "generation/helper/helper_process.h"
#include "ipc/report_head.h"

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
