/* It reads the secrets while it is still the supervisor's user, and loads the module afterwards. */
#include "generation/solo.h"

#include "base/log.h"
#include "host/forks.h"
#include "host/process.h"
#include "ipc/job.h"

#include <sys/prctl.h>

static _Noreturn void answer_with(json_t *outcome, bool is_ok, json_t *answer) {
    fflush(NULL);
    json_object_set_new(outcome, "ok", json_boolean(is_ok));
    json_object_set_new(outcome, "answer", answer);
    job_answer(outcome);
}

static bool prepare(struct solo *solo, enum outlet_kind kind) {
    struct config *config = &solo->inherited.config;
    size_t module = (size_t)json_integer_at(solo->job, "module");
    forks_prepare();
    process_keep_descriptors_to_itself();
    if (!inheritance_read_config(&solo->inherited, DEPUTY_DOCUMENT, &solo->report))
        return false;
    const struct outlet *lines = kind == OUTLET_CENTRE ? config->centres : config->notifiers;
    log_set_level((enum log_level)config->log_level);
    if (!binding_read_options(&solo->binding, &lines[json_integer_at(solo->job, "line")], true,
                              &config->arena, &solo->report) ||
        !process_become(config, &solo->report))
        return false;
    prctl(PR_SET_DUMPABLE, 0); /* neither a core dump nor the User's processes get the secrets */
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* only now, since a change of user undoes it */
    return getppid() == json_integer_at(solo->job, "supervisor") &&
           module_load(&solo->module, &config->modules[module],
                       inheritance_module_path(&config->arena, DEPUTY_MODULE), &solo->report) &&
           binding_check(&solo->binding, &solo->module, 1, &solo->report);
}

void solo_begin(struct solo *solo, enum outlet_kind kind) {
    prctl(PR_SET_NAME, "eagerd"); /* it would be "exe" */
    process_ignore_reload_signals();
    solo->job = job_read();
    if (!solo->job || !prepare(solo, kind)) {
        const char *cause = solo->report.lines.data ? solo->report.lines.data : "";
        answer_with(json_object(), false, json_textf("%.*s", (int)strcspn(cause, "\n"), cause));
    }
    current_module = &solo->module;
}

void solo_end(struct solo *solo, const char *callback, int result, char *answer, json_t *outcome) {
    char memory[1024];
    struct text masked = TEXT_IN(memory);
    answer[EG_ANSWER_BYTES - 1] = '\0';
    binding_mask(&solo->binding, answer, &masked);
    if (masked.size == 0)
        text_format(&masked, "its %s returned %s", callback, module_result(result).text);
    answer_with(outcome, result == 0, json_text(text_end(&masked)));
}
