/* Whatever a module does there, be it a hang or a crash, ends with its process. */
#include "supervisor/deputy.h"

#include "base/clock.h"
#include "base/must.h"
#include "config/value.h"
#include "ipc/protocol.h"
#include "supervisor/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    MAX_RETRY_AFTER_MS = 600000,
    MAX_EXTRA_REQUESTS = 10,
};

struct deputy {
    struct supervisor *supervisor;
    struct snapshot *snapshot; /* whose files it runs from */
    const struct outlet *line;
    uv_process_t process;
    struct channel channel;
    int64_t started_ms, heard_ms; /* the second is 0 before any news */
    bool is_running;
    json_t *news;
    int64_t news_count;
    json_t *answer; /* NULL until there is one */
    struct deputy_outcome outcome;
};

/* Takes `answer`. The first holds. */
static void note_answer(struct deputy *deputy, json_t *answer) {
    if (deputy->answer)
        json_decref(answer);
    else
        deputy->answer = answer;
}

/* The number is a module's, so it may be anything. */
static int64_t bounded_at(const json_t *message, const char *key, int64_t most) {
    return json_integer_at(message, key) > 0 ? earlier(json_integer_at(message, key), most) : 0;
}

static void on_message(struct channel *channel, json_t *message) {
    struct deputy *deputy = container_of(channel, struct deputy, channel);
    json_t *news = json_object_get(message, "news");
    if (news && deputy->line->kind == OUTLET_CENTRE) {
        json_decref(deputy->news);
        deputy->news = json_incref(news);
        deputy->news_count++;
        deputy->heard_ms = clock_ms();
        uv_async_send(&deputy->supervisor->wake);
        return;
    }
    deputy->outcome = (struct deputy_outcome){
        .is_ok = json_true_at(message, "ok"),
        .is_refused = json_true_at(message, "refused"),
        .extra_requests = bounded_at(message, "extra_requests", MAX_EXTRA_REQUESTS),
        .retry_after_ms = bounded_at(message, "retry_after_ms", MAX_RETRY_AFTER_MS)};
    json_decref(deputy->answer);
    deputy->answer = json_textf("%.1024s", json_text_at(message, "answer"));
}

static void on_exit_of_process(uv_process_t *process, int64_t status, int signal_number) {
    struct deputy *deputy = container_of(process, struct deputy, process);
    /* libuv reaps all that have ended and then calls back for each, even for one that an earlier
     * callback has closed. */
    if (uv_is_closing((uv_handle_t *)process))
        return;
    const char *name = sigabbrev_np(signal_number);
    deputy->is_running = false;
    channel_drain(&deputy->channel);
    note_answer(deputy, signal_number
                            ? json_textf("its process was ended by SIG%s", name ? name : "?")
                            : json_textf("its process exited with status %d", (int)status));
    uv_async_send(&deputy->supervisor->wake);
}

static void time_out(struct deputy *deputy, const char *what, int64_t limit_ms) {
    char memory[32];
    struct text limit = TEXT_IN(memory);
    value_print(&limit, VALUE_DURATION, limit_ms);
    note_answer(deputy, json_textf("%s%s", what, text_end(&limit)));
    kill(-deputy->process.pid, SIGKILL);
}

/* Returns 0 or -errno. */
static int start_process(struct deputy *deputy, size_t module) {
    struct supervisor *supervisor = deputy->supervisor;
    int files[] = {open(deputy->snapshot->document_file, O_RDONLY | O_CLOEXEC), -1};
    if (files[0] >= 0)
        files[1] = open(deputy->snapshot->copies[module], O_RDONLY | O_CLOEXEC);
    struct spawn spawn = {.flag =
                              deputy->line->kind == OUTLET_CENTRE ? FOLLOWER_FLAG : COURIER_FLAG,
                          .error_log = supervisor->descriptors.error_log,
                          .slots = files,
                          .slot_count = array_length(files),
                          .config = &deputy->snapshot->config,
                          .own_lines = deputy->line,
                          .own_line_count = 1,
                          .leads_group = true,
                          .on_exit = on_exit_of_process};
    int error = files[1] < 0
                    ? -errno
                    : spawn_self(&supervisor->uv, &deputy->process, &deputy->channel, &spawn);
    for (size_t i = 0; i < array_length(files); i++)
        if (files[i] >= 0)
            close(files[i]);
    return error;
}

struct deputy *deputy_start(struct supervisor *supervisor, const struct outlet *line, json_t *job) {
    struct deputy *deputy = must(malloc(sizeof *deputy));
    struct snapshot *snapshot = snapshot_keep(supervisor->current);
    int64_t module = json_integer_at(snapshot_type_of(snapshot, line), "module");
    *deputy = (struct deputy){.supervisor = supervisor,
                              .snapshot = snapshot,
                              .line = line,
                              .started_ms = clock_ms(),
                              .channel = {.on_message = on_message, .closed = true}};
    int error = (uint64_t)module < snapshot->config.module_count
                    ? start_process(deputy, (size_t)module)
                    : -EINVAL;
    json_put_integer(job, "line", (int64_t)line->index);
    json_put_integer(job, "module", module);
    json_put_integer(job, "supervisor", getpid());
    channel_send(&deputy->channel, job);
    deputy->is_running = !error;
    if (error)
        note_answer(deputy, json_textf("its process cannot be started: %s", strerror(-error)));
    return deputy;
}

json_t *deputy_take_news(struct deputy *deputy) {
    json_t *news = deputy->news;
    deputy->news = NULL;
    return news;
}

int64_t deputy_news_count(const struct deputy *deputy) {
    return deputy->news_count;
}

const struct deputy_outcome *deputy_review(struct deputy *deputy, int64_t patience_ms) {
    int64_t timeout_ms = deputy->line->timeout_ms;
    if (!deputy->is_running) {
        deputy->outcome.answer = json_string_value(deputy->answer);
        return &deputy->outcome;
    }
    if (!deputy->heard_ms && deputy_age_ms(deputy) >= timeout_ms + DEPUTY_GRACE_MS)
        time_out(deputy, "no answer within timeout=", timeout_ms);
    else if (deputy->heard_ms && clock_ms() - deputy->heard_ms >= patience_ms)
        time_out(deputy, "no report for ", patience_ms);
    return NULL;
}

int64_t deputy_age_ms(const struct deputy *deputy) {
    return clock_ms() - deputy->started_ms;
}

void deputy_free(struct deputy *deputy) {
    if (deputy->is_running) {
        kill(-deputy->process.pid, SIGKILL);
        waitpid(deputy->process.pid, NULL, 0);
    }
    json_decref(deputy->news);
    json_decref(deputy->answer);
    snapshot_release(deputy->snapshot);
    spawn_close(&deputy->process, &deputy->channel, deputy);
}
