/* Whatever a notifier does, be it a hang or a crash, ends with its process. */
#include "supervisor/delivery.h"

#include "base/clock.h"
#include "base/must.h"
#include "config/value.h"
#include "ipc/protocol.h"
#include "supervisor/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/wait.h>

struct delivery {
    struct supervisor *supervisor;
    struct snapshot *snapshot; /* whose files it runs from */
    uv_process_t process;
    struct channel channel;
    int64_t started_ms, timeout_ms;
    bool is_running, is_delivered;
    json_t *answer; /* NULL until there is one */
};

/* Takes `answer`. The first holds. */
static void note_answer(struct delivery *delivery, json_t *answer) {
    if (delivery->answer)
        json_decref(answer);
    else
        delivery->answer = answer;
}

static void on_message(struct channel *channel, json_t *message) {
    struct delivery *delivery = container_of(channel, struct delivery, channel);
    delivery->is_delivered = json_true_at(message, "ok");
    json_decref(delivery->answer);
    delivery->answer = json_text(json_text_at(message, "answer"));
}

static void on_end(struct channel *channel) {
    (void)channel;
}

static void on_exit_of_process(uv_process_t *process, int64_t status, int signal_number) {
    struct delivery *delivery = container_of(process, struct delivery, process);
    const char *name = sigabbrev_np(signal_number);
    delivery->is_running = false;
    channel_drain(&delivery->channel);
    note_answer(delivery, signal_number
                              ? json_textf("its process was ended by SIG%s", name ? name : "?")
                              : json_textf("its process exited with status %d", (int)status));
    uv_async_send(&delivery->supervisor->wake);
}

static void time_out(struct delivery *delivery) {
    char memory[32];
    struct text limit = TEXT_IN(memory);
    value_print(&limit, VALUE_DURATION, delivery->timeout_ms);
    note_answer(delivery, json_textf("no answer within timeout=%s", text_end(&limit)));
    kill(-delivery->process.pid, SIGKILL);
}

/* Returns 0 or -errno. */
static int start_process(struct delivery *delivery, size_t line, size_t module) {
    struct supervisor *supervisor = delivery->supervisor;
    int files[] = {open(delivery->snapshot->document_file, O_RDONLY | O_CLOEXEC), -1};
    if (files[0] >= 0)
        files[1] = open(delivery->snapshot->copies[module], O_RDONLY | O_CLOEXEC);
    int error = files[1] < 0
                    ? -errno
                    : spawn_self(&supervisor->uv, &delivery->process, &delivery->channel,
                                 &(struct spawn){
                                     .flag = COURIER_FLAG,
                                     .error_log = supervisor->descriptors.error_log,
                                     .slots = files,
                                     .slot_count = array_length(files),
                                     .config = &delivery->snapshot->config,
                                     .own_lines = &delivery->snapshot->config.notifiers[line],
                                     .own_line_count = 1,
                                     .leads_group = true,
                                     .on_exit = on_exit_of_process,
                                 });
    for (size_t i = 0; i < array_length(files); i++)
        if (files[i] >= 0)
            close(files[i]);
    return error;
}

struct delivery *delivery_start(struct supervisor *supervisor, size_t line, const char *id,
                                json_t *notices) {
    struct delivery *delivery = must(malloc(sizeof *delivery));
    struct snapshot *snapshot = snapshot_keep(supervisor->current);
    int64_t module = json_integer_at(json_array_get(snapshot->notifiers, line), "module");
    *delivery =
        (struct delivery){.supervisor = supervisor,
                          .snapshot = snapshot,
                          .started_ms = clock_ms(),
                          .channel = {.on_message = on_message, .on_end = on_end, .closed = true},
                          .timeout_ms = snapshot->config.notifiers[line].timeout_ms};
    int error = (uint64_t)module < snapshot->config.module_count
                    ? start_process(delivery, line, (size_t)module)
                    : -EINVAL;
    channel_send(&delivery->channel,
                 json_pack("{s:I, s:I, s:s, s:o}", "line", (json_int_t)line, "module",
                           (json_int_t)module, "id", id, "notices", notices));
    delivery->is_running = !error;
    if (error)
        note_answer(delivery, json_textf("its process cannot be started: %s", strerror(-error)));
    return delivery;
}

const char *delivery_review(struct delivery *delivery, bool *is_delivered) {
    if (delivery->is_running &&
        delivery_age_ms(delivery) >= delivery->timeout_ms + COURIER_GRACE_MS)
        time_out(delivery);
    *is_delivered = delivery->is_delivered;
    return delivery->is_running ? NULL : json_string_value(delivery->answer);
}

int64_t delivery_age_ms(const struct delivery *delivery) {
    return clock_ms() - delivery->started_ms;
}

void delivery_free(struct delivery *delivery) {
    if (delivery->is_running) {
        kill(-delivery->process.pid, SIGKILL);
        waitpid(delivery->process.pid, NULL, 0);
    }
    json_decref(delivery->answer);
    snapshot_release(delivery->snapshot);
    spawn_close(&delivery->process, &delivery->channel, delivery);
}
