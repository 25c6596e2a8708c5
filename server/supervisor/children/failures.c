/* Handles crashes, exits and hangs. In each case the child is marked as failed first, so that its
 * replacement starts while its stack is being taken. */
#include "supervisor/children/failures.h"

#include "base/clock.h"
#include "base/text.h"
#include "config/schema/value.h"
#include "ipc/protocol.h"
#include "ipc/stack_lines.h"
#include "os/process.h"
#include "supervisor/children/tracing.h"
#include "trace/tracer.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_TRACED_FAULTS = 4, /* of one generation: under load, many threads crash alike */
    CRASH_GRACE_MS = 2000,
    LEAST_SILENCE_MS = 1000,
    LOST_TICKS = 3, /* for the exit that usually explains a closed channel */
};

struct name {
    char text[64];
};

static struct name duration(int64_t milliseconds) {
    struct name name;
    struct text text = TEXT_IN(name.text);
    value_print(&text, VALUE_DURATION, milliseconds);
    text_end(&text);
    return name;
}

static const char *signal_name(int number) {
    const char *name = sigabbrev_np(number);
    return name ? name : "?";
}

static void mark_failed(struct child *child) {
    bool is_crash = child->has_served && !child->failed;
    child->supervisor->crashes += is_crash;
    child->crash_alarm_is_due |= is_crash;
    child->failed = true;
}

/* A thread's headline and its stack are logged together, so that no other line comes between. */
static void explain_threads(struct child *child, json_t *threads, void *argument) {
    (void)argument;
    json_t *thread;
    size_t index;
    json_array_foreach (threads, index, thread) {
        child_explain(child, "%s", json_text_at(thread, "headline"));
        json_t *lines = stack_lines(thread);
        for (size_t i = 0; i < json_array_size(lines); i++)
            child_explain(child, "%s", json_string_value(json_array_get(lines, i)));
        json_decref(lines);
    }
}

/* ---- Crashes ---- */

/* A fault comes from a damaged process, so its strings may lack their NUL. */
#define FIELD(array) (int)sizeof(array), (array)

static json_t *headline_of(const struct child *child, const struct fault *fault) {
    char memory[2048];
    struct text line = TEXT_IN(memory);
    text_format(&line, "%.*s", FIELD(fault->context));
    if (fault->module[0])
        text_format(&line, "module \"%.*s\"", FIELD(fault->module));
    else
        text_string(&line, fault->thread[0] ? "the server" : "a module's own thread");
    if (!fault->signal)
        text_format(&line, " called exit(%d)", fault->exit_status);
    else if (fault->sender)
        text_format(&line, " was sent SIG%s by pid %d", signal_name(fault->signal), fault->sender);
    else
        text_format(&line, " crashed with SIG%s", signal_name(fault->signal));
    if (fault->overflow)
        text_string(&line, " (stack overflow)");
    else if ((fault->signal == SIGSEGV || fault->signal == SIGBUS) && !fault->sender)
        text_format(&line, " (address 0x%" PRIx64 ")", fault->address);
    text_format(&line, " in %s, thread %.*s%s(tid %d)", child_name(child).text,
                FIELD(fault->thread), fault->thread[0] ? " " : "", fault->tid);
    if (fault->request[0])
        text_format(&line, ": %.*s", FIELD(fault->request));
    else if (child->stage == CHILD_LOADING)
        text_format(&line, ", during %s", child->step);
    return json_text(text_end(&line));
}

static void on_fault_traced(struct child *child, json_t *threads, void *argument) {
    explain_threads(child, threads, argument);
    send(child->fault_socket, "", 1, MSG_NOSIGNAL);
}

static void take_fault(struct child *child, const struct fault *fault) {
    /* The first request or task can crash a generation before its "serving" message arrives. */
    child->has_served |= child->stage == CHILD_ACTIVATING && fault->context[0];
    if (!child->failed)
        snprintf(child->crashed_executor, sizeof child->crashed_executor, "%.*s",
                 (int)sizeof fault->executor - 1, fault->executor);
    mark_failed(child);
    child_kill_within(child,
                      child->snapshot->config.lifecycle.crash_drain_timeout_ms + CRASH_GRACE_MS);
    json_t *threads =
        json_pack("[{s:i, s:o, s:o}]", "tid", fault->tid, "registers",
                  registers_to_json(&fault->registers), "headline", headline_of(child, fault));
    if (++child->fault_count <= MAX_TRACED_FAULTS) {
        tracing_start(child, threads, on_fault_traced, NULL);
        return;
    }
    on_fault_traced(child, threads, NULL);
    json_decref(threads);
}

void failures_read_faults(struct child *child) {
    struct fault fault;
    ssize_t size;
    if (!child->fault_poll)
        return;
    while ((size = recv(child->fault_socket, &fault, sizeof fault, 0)) > 0)
        if (size == sizeof fault)
            take_fault(child, &fault);
    if (size == 0 || errno != EAGAIN)
        uv_poll_stop(child->fault_poll);
}

void failures_explain_early_drain(struct child *child) {
    failures_read_faults(child); /* a crash is the usual reason, and was reported first */
    if (child->failed || child->killed)
        return;
    mark_failed(child);
    child_explain(child,
                  "%s has stopped taking requests unasked; a module may have used or closed a "
                  "descriptor that is not its own",
                  child_name(child).text);
}

void failures_explain_damage(struct child *child) {
    failures_read_faults(child);
    if (!child_is_healthy(child))
        return;
    mark_failed(child);
    child_explain(child,
                  "%s has damaged its channel to the front; a module may have written to "
                  "memory that is not its own",
                  child_name(child).text);
    child_kill(child);
}

void failures_note_lost_channel(struct child *child) {
    if (child->lost_ticks == 0)
        child->lost_ticks = 1;
}

static void explain_lost_channel(struct child *child) {
    mark_failed(child);
    child_explain(child,
                  "%s has closed its channel to the front; it may be out of descriptors or memory, "
                  "or a module may have used a descriptor or memory that is not its own",
                  child_name(child).text);
    child_kill(child);
}

void failures_explain_exit(struct child *child, int status, int signal_number) {
    bool was_due = child->stage >= CHILD_RETIRING && status == 0 && signal_number == 0;
    if (was_due || child->failed || child->killed)
        return;
    const char *during = child->stage == CHILD_LOADING ? child->step : NULL;
    mark_failed(child);
    if (signal_number)
        child_explain(child, "%s was ended by SIG%s%s%s%s", child_name(child).text,
                      signal_name(signal_number), during ? " during " : "", during ? during : "",
                      signal_number == SIGKILL ? "; if nobody sent that, memory ran out" : "");
    else
        child_explain(child, "%s exited with status %d%s%s%s", child_name(child).text, status,
                      status == EXIT_OUT_OF_MEMORY ? " (out of memory)" : "",
                      during ? " during " : "", during ? during : "");
}

/* ---- Hangs ---- */

static bool read_proc(const struct child *child, const char *file, struct buffer *content) {
    char path[512];
    snprintf(path, sizeof path, "/proc/%d/%s", child->process.pid, file);
    return buffer_read_file(content, path, 65536) == 0 && content->data;
}

static json_t *main_and_loop_threads(const struct child *child) {
    const char *loop_name = child->is_front ? "io-" : "dispatch-";
    json_t *threads = json_array();
    char path[300];
    snprintf(path, sizeof path, "/proc/%d/task", child->process.pid);
    DIR *tasks = opendir(path);
    for (const struct dirent *task; tasks && (task = readdir(tasks));) {
        struct buffer name = {0};
        int tid = (int)strtol(task->d_name, NULL, 10);
        snprintf(path, sizeof path, "task/%d/comm", tid);
        if (read_proc(child, path, &name) &&
            (tid == child->process.pid || strncmp(name.data, loop_name, strlen(loop_name)) == 0))
            json_array_append_new(
                threads, json_pack("{s:i, s:o}", "tid", tid, "headline",
                                   json_textf("thread %.*s:", (int)name.size - 1, name.data)));
        buffer_free(&name);
    }
    if (tasks)
        closedir(tasks);
    return threads;
}

/* A module's start, init, fini and stop run on the main thread, so that is where they hang. */
static void trace_main_and_kill(struct child *child, json_t *headline) {
    child->failed = true;
    child_kill_within(child, 0);
    tracing_start(child, json_pack("[{s:i, s:o}]", "tid", child->process.pid, "headline", headline),
                  explain_threads, NULL);
}

/* A front sends no heartbeat while it loads a config, nor a generation while it waits for its
 * collectors' last sample. */
static int64_t excused_silence_ms(const struct child *child) {
    const struct config *config = &child->snapshot->config;
    if (child->is_front)
        return child->commands_done < child->slow_command ? config->lifecycle.start_timeout_ms : 0;
    return child->stage >= CHILD_RETIRING && config->collector_count > 0 ? LAST_SAMPLE_S * 1000 : 0;
}

/* Counts ticks, not time, so a pause of the whole server or machine is not taken for a hang. */
static void check_heartbeat(struct child *child) {
    const struct config *config = &child->snapshot->config;
    child->silent_ms += TICK_MS;
    int64_t silent_ms = child->silent_ms - excused_silence_ms(child);
    if (config->lifecycle.watchdog_timeout_ms == 0 ||
        silent_ms <= config->lifecycle.watchdog_timeout_ms || silent_ms <= LEAST_SILENCE_MS)
        return;
    mark_failed(child);
    child_explain(child, "the loops of %s have not answered for %s (WatchdogTimeout); replacing it",
                  child_name(child).text, duration(config->lifecycle.watchdog_timeout_ms).text);
    tracing_start(child, main_and_loop_threads(child), explain_threads, NULL);
    if (!child->is_front)
        child_retire(child);
    child_kill_within(child, child->is_front ? 0 : config->lifecycle.crash_drain_timeout_ms);
}

static bool is_dumping_core(const struct child *child) {
    struct buffer status = {0};
    bool dumping = read_proc(child, "status", &status) && strstr(status.data, "CoreDumping:\t1");
    buffer_free(&status);
    return dumping;
}

void failures_tick(struct child *child) {
    int64_t now_ms = clock_ms(),
            start_timeout_ms = child->snapshot->config.lifecycle.start_timeout_ms;
    bool overdue = child->kill_at_ms && now_ms >= child->kill_at_ms;
    if (child->ended || child->killed)
        return;
    if (child->failed) {
        if (overdue && child->traces == 0 && !is_dumping_core(child))
            child_kill(child);
    } else if (overdue) {
        trace_main_and_kill(child, json_textf("%s has outlasted its deadline%s; killing it",
                                              child_name(child).text,
                                              child->stage == CHILD_CLOSING && !child->is_front
                                                  ? " in a fini or a stop"
                                                  : ""));
    } else if (child->lost_ticks && child->stage < CHILD_RETIRING) {
        if (++child->lost_ticks > LOST_TICKS)
            explain_lost_channel(child);
    } else if (child->stage == CHILD_LOADING) {
        if (now_ms - child->stage_ms > start_timeout_ms)
            trace_main_and_kill(child,
                                json_textf("not ready within StartTimeout %s: it hangs in %s",
                                           duration(start_timeout_ms).text, child->step));
    } else if (child->stage != CHILD_CLOSING) {
        check_heartbeat(child);
    }
}
