/* Prepares a helper process. The secrets are read before the switch to the config's User, and the
 * module is loaded after it. */
#include "generation/helper/helper_process.h"

#include "base/log.h"
#include "ipc/job.h"
#include "os/forks.h"
#include "os/process.h"

#include <sys/prctl.h>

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

void helper_process_begin(struct helper_process *helper, enum plugin_kind kind) {
    prctl(PR_SET_NAME, "eagerd"); /* it would be "exe" */
    process_ignore_reload_signals();
    helper->job = helper_read_job();
    if (!helper->job || !prepare(helper, kind)) {
        const char *cause = helper->diag.lines.data ? helper->diag.lines.data : "";
        answer_with(json_object(), false, json_textf("%.*s", (int)strcspn(cause, "\n"), cause));
    }
    current_module = &helper->module;
}

void helper_process_end(struct helper_process *helper, const char *callback, int result,
                        char *answer, json_t *outcome) {
    char memory[1024];
    struct text masked = TEXT_IN(memory);
    answer[EG_ANSWER_BYTES - 1] = '\0';
    binding_mask(&helper->binding, answer, &masked);
    if (masked.size == 0)
        text_format(&masked, "its %s returned %s", callback, module_result(result).text);
    answer_with(outcome, result == 0, json_text(text_end(&masked)));
}
