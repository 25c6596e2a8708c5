/* The collectors' threads. They sample at a fixed period, and a missed sample is skipped. */
#include "generation/report/collectors.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "ipc/protocol.h"

#include <errno.h>
#include <stdlib.h>

static void write_lines(struct log_writer *log, const char *text, size_t size) {
    for (const char *end; size > 0 && (end = memchr(text, '\n', size)); text = end + 1) {
        log_writer_write(log, text, (size_t)(end - text) + 1);
        size -= (size_t)(end - text) + 1;
    }
}

/* Owns `previous` from here on. Returns the report to pass as `previous` next time. */
static char *take_sample(const struct collector_thread *collector_thread, char *previous) {
    char *status = eg_status_report();
    struct buffer lines = {0};
    eg_sample sample = {status, previous, collector_thread->log ? buffer_open(&lines) : NULL};
    bool is_whole = status && (sample.log || !collector_thread->log);
    if (is_whole)
        collector_thread->binding->type.collector->collect(&sample,
                                                           &collector_thread->binding->options);
    if (sample.log && buffer_close(sample.log))
        write_lines(collector_thread->log, lines.data, lines.size);
    else if (sample.log)
        log_core(LEVEL_ERROR, "%s: the lines of a sample are lost: out of memory",
                 collector_thread->binding->options.plugin->label);
    buffer_free(&lines);
    free(is_whole ? previous : status);
    return is_whole ? status : previous;
}

/* False if `due_ms` comes before the flag is set. */
static bool await_flag(struct collector_thread *collector_thread, const bool *flag,
                       int64_t due_ms) {
    pthread_mutex_lock(&collector_thread->lock);
    struct timespec due = clock_timespec(due_ms);
    while (!*flag &&
           pthread_cond_timedwait(&collector_thread->changed, &collector_thread->lock, &due) == 0)
        continue;
    bool is_raised = *flag;
    pthread_mutex_unlock(&collector_thread->lock);
    return is_raised;
}

static void raise_flag(struct collector_thread *collector_thread, bool *flag) {
    pthread_mutex_lock(&collector_thread->lock);
    *flag = true;
    pthread_cond_broadcast(&collector_thread->changed);
    pthread_mutex_unlock(&collector_thread->lock);
}

static void *run(void *argument) {
    struct collector_thread *collector_thread = argument;
    int64_t period_ms = collector_thread->binding->options.plugin->every_ms, due_ms = clock_ms();
    char *previous = NULL;
    thread_begin("collect", collector_thread->number);
    current_module = collector_thread->binding->type.module;
    for (bool is_last = false; !is_last; previous = take_sample(collector_thread, previous)) {
        due_ms += ((clock_ms() - due_ms) / period_ms + 1) * period_ms;
        is_last = await_flag(collector_thread, &collector_thread->must_stop, due_ms);
    }
    free(previous);
    raise_flag(collector_thread, &collector_thread->has_ended);
    return NULL;
}

int collectors_open_logs(struct collectors *collectors, const struct config *config,
                         const int *fds) {
    size_t first = collectors->first_log = config->logs.access_file_count;
    collectors->logs =
        must(calloc(config->logs.file_count - first + 1, sizeof(struct log_writer *)));
    for (size_t i = 0; first + i < config->logs.file_count; collectors->log_count = ++i) {
        collectors->logs[i] =
            log_writer_open(fds[i], config->logs.files[first + i].text, log_lost_lines, NULL);
        if (!collectors->logs[i])
            return -errno;
    }
    return 0;
}

void collectors_close_logs(struct collectors *collectors) {
    for (size_t i = 0; i < collectors->log_count; i++)
        log_writer_close(collectors->logs[i]);
    free(collectors->logs);
}

void collectors_start(struct collectors *collectors, const struct site *site) {
    const struct config *config = site->config;
    collectors->all = must(calloc(config->collector_count + 1, sizeof *collectors->all));
    for (size_t i = 0; i < config->collector_count; i++) {
        const struct plugin_config *plugin = &config->collectors[i];
        struct collector_thread *collector_thread = &collectors->all[collectors->count];
        if (!site->bindings.collectors[i].type.collector)
            continue;
        *collector_thread = (struct collector_thread){
            .binding = &site->bindings.collectors[i],
            .log = plugin->log_path ? collectors->logs[plugin->log - collectors->first_log] : NULL,
            .number = (unsigned)i + 1,
            .lock = PTHREAD_MUTEX_INITIALIZER};
        condition_init(&collector_thread->changed);
        int error = pthread_create(&collector_thread->thread, NULL, run, collector_thread);
        collectors->count += !error;
        if (error)
            log_core(LEVEL_ERROR, "%s cannot start its thread: %s", plugin->label, strerror(error));
    }
}

bool collectors_finish(struct collectors *collectors) {
    bool all_ended = true;
    for (size_t i = 0; i < collectors->count; i++)
        raise_flag(&collectors->all[i], &collectors->all[i].must_stop);
    /* Not pthread_timedjoin_np, which follows the wall clock; ThreadSanitizer lacks the monotonic
     * form. */
    int64_t deadline_ms = clock_ms() + (int64_t)LAST_SAMPLE_S * 1000;
    for (size_t i = 0; i < collectors->count; i++) {
        if (await_flag(&collectors->all[i], &collectors->all[i].has_ended, deadline_ms)) {
            pthread_join(collectors->all[i].thread, NULL);
            continue;
        }
        all_ended = false;
        pthread_detach(collectors->all[i].thread);
        log_core(LEVEL_WARN, "%s is still running, so no fini or stop is called",
                 collectors->all[i].binding->options.plugin->label);
    }
    if (all_ended)
        free(collectors->all);
    collectors->count = 0;
    for (size_t i = 0; i < collectors->log_count; i++)
        log_writer_flush(collectors->logs[i]);
    return all_ended;
}
