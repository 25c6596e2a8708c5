/* Samples keep to a fixed rhythm. One that is missed is not made up. */
#include "generation/report/collectors.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "ipc/protocol.h"

#include <stdlib.h>

static void write_lines(struct sink *log, const char *text, size_t size) {
    for (const char *end; size > 0 && (end = memchr(text, '\n', size)); text = end + 1) {
        sink_write(log, text, (size_t)(end - text) + 1);
        size -= (size_t)(end - text) + 1;
    }
}

/* Takes `previous`, and returns what is the previous one from now on. */
static char *take_sample(const struct collection *collection, char *previous) {
    char *status = eg_status_report();
    struct buffer lines = {0};
    eg_sample sample = {status, previous, collection->log ? buffer_open(&lines) : NULL};
    bool is_whole = status && (sample.log || !collection->log);
    if (is_whole)
        collection->binding->type.collector->collect(&sample, &collection->binding->options);
    if (sample.log && buffer_close(sample.log))
        write_lines(collection->log, lines.data, lines.size);
    else if (sample.log)
        log_core(LEVEL_ERROR, "%s: the lines of a sample are lost: out of memory",
                 collection->binding->options.plugin->label);
    buffer_free(&lines);
    free(is_whole ? previous : status);
    return is_whole ? status : previous;
}

/* False if the time has come first. */
static bool await_flag(struct collection *collection, const bool *flag, int64_t due_ms) {
    pthread_mutex_lock(&collection->lock);
    struct timespec due = clock_timespec(due_ms);
    while (!*flag && pthread_cond_timedwait(&collection->changed, &collection->lock, &due) == 0)
        continue;
    bool is_raised = *flag;
    pthread_mutex_unlock(&collection->lock);
    return is_raised;
}

static void raise_flag(struct collection *collection, bool *flag) {
    pthread_mutex_lock(&collection->lock);
    *flag = true;
    pthread_cond_broadcast(&collection->changed);
    pthread_mutex_unlock(&collection->lock);
}

static void *run(void *argument) {
    struct collection *collection = argument;
    int64_t period_ms = collection->binding->options.plugin->every_ms, due_ms = clock_ms();
    char *previous = NULL;
    thread_begin("collect", collection->number);
    current_module = collection->binding->type.module;
    for (bool is_last = false; !is_last; previous = take_sample(collection, previous)) {
        due_ms += ((clock_ms() - due_ms) / period_ms + 1) * period_ms;
        is_last = await_flag(collection, &collection->is_last_call, due_ms);
    }
    free(previous);
    raise_flag(collection, &collection->has_ended);
    return NULL;
}

void collecting_start(struct collecting *collecting, const struct site *site, struct sink **logs) {
    const struct config *config = site->config;
    collecting->all = must(calloc(config->collector_count + 1, sizeof *collecting->all));
    for (size_t i = 0; i < config->collector_count; i++) {
        const struct plugin_config *plugin = &config->collectors[i];
        struct collection *collection = &collecting->all[collecting->count];
        if (!site->bindings.collectors[i].type.collector)
            continue;
        *collection = (struct collection){.binding = &site->bindings.collectors[i],
                                          .log = plugin->log_path ? logs[plugin->log] : NULL,
                                          .number = (unsigned)i + 1,
                                          .lock = PTHREAD_MUTEX_INITIALIZER};
        condition_init(&collection->changed);
        int error = pthread_create(&collection->thread, NULL, run, collection);
        collecting->count += !error;
        if (error)
            log_core(LEVEL_ERROR, "%s cannot start its thread: %s", plugin->label, strerror(error));
    }
}

bool collecting_finish(struct collecting *collecting) {
    bool all_ended = true;
    for (size_t i = 0; i < collecting->count; i++)
        raise_flag(&collecting->all[i], &collecting->all[i].is_last_call);
    /* Not a timed join: that goes by the date, and ThreadSanitizer lacks the monotonic one. */
    int64_t deadline_ms = clock_ms() + (int64_t)LAST_SAMPLE_S * 1000;
    for (size_t i = 0; i < collecting->count; i++) {
        if (await_flag(&collecting->all[i], &collecting->all[i].has_ended, deadline_ms)) {
            pthread_join(collecting->all[i].thread, NULL);
            continue;
        }
        all_ended = false;
        pthread_detach(collecting->all[i].thread);
        log_core(LEVEL_WARN, "%s is still running, so no fini or stop is called",
                 collecting->all[i].binding->options.plugin->label);
    }
    if (all_ended)
        free(collecting->all);
    *collecting = (struct collecting){0};
    return all_ended;
}
