/* Groups and logs stacks, so that two hundred handlers that wait for one lock show as one entry. */
#include "supervisor/status/stacks.h"

#include "base/list.h"
#include "base/log.h"
#include "base/must.h"
#include "base/text.h"
#include "ipc/stack_lines.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_NAMED_REQUESTS = 10
};

static void move_field(json_t *to, json_t *from, const char *key) {
    if (json_object_get(from, key))
        json_object_set(to, key, json_object_get(from, key));
    json_object_del(from, key);
}

static size_t size_of(const json_t *group) {
    return json_array_size(json_object_get(group, "requests"));
}

json_t *stacks_group(json_t *traced) {
    static const char *const shared[] = {"route", "module", "frames", "problem"};
    json_t *by_stack = json_object(), *groups = json_array(), *request, *group;
    size_t index;
    json_array_foreach (traced, index, request) {
        group = json_object();
        for (size_t i = 0; i < array_length(shared); i++)
            move_field(group, request, shared[i]);
        char *key = must(json_dumps(group, JSON_COMPACT));
        if (!json_object_get(by_stack, key)) {
            json_object_set_new(group, "requests", json_array());
            json_object_set(by_stack, key, group);
        }
        json_array_append(json_object_get(json_object_get(by_stack, key), "requests"), request);
        json_decref(group);
        free(key);
    }
    const char *key;
    json_object_foreach (by_stack, key, group) {
        for (index = json_array_size(groups);
             index > 0 && size_of(json_array_get(groups, index - 1)) < size_of(group);)
            index--;
        json_array_insert(groups, index, group);
    }
    json_decref(by_stack);
    json_decref(traced);
    return groups;
}

static void log_group(const json_t *group) {
    char memory[4096];
    struct text line = TEXT_IN(memory);
    json_t *requests = json_object_get(group, "requests"), *each;
    size_t index, count = json_array_size(requests);
    const json_t *first = json_array_get(requests, 0);
    bool is_task = is_job_task(first);
    text_format(&line,
                "[%s%s] %zu %s%s of module \"%s\" stuck for %" PRId64
                " ms (StuckThreshold) in generation %" PRId64 " (pid %" PRId64 "):",
                is_task ? "" : "route ", json_text_at(group, "route"), count,
                is_task ? "task" : "handler", count == 1 ? "" : "s", json_text_at(group, "module"),
                json_integer_at(first, "running_ms"), json_integer_at(first, "generation"),
                json_integer_at(first, "pid"));
    json_array_foreach (requests, index, each) {
        if (index < MAX_NAMED_REQUESTS && is_task)
            text_format(&line, " [id %s thread %s]", json_text_at(each, "id"),
                        json_text_at(each, "thread"));
        else if (index < MAX_NAMED_REQUESTS)
            text_format(&line, " [id %s thread %s %s %s]", json_text_at(each, "id"),
                        json_text_at(each, "thread"), json_text_at(each, "method"),
                        json_text_at(each, "target"));
    }
    if (count > MAX_NAMED_REQUESTS)
        text_format(&line, " and %zu more", count - MAX_NAMED_REQUESTS);
    log_core(LEVEL_WARN, "%s", text_end(&line));
    json_t *lines = stack_lines(group);
    json_array_foreach (lines, index, each) {
        log_core(LEVEL_WARN, "%s", json_string_value(each));
    }
    json_decref(lines);
}

void stacks_log_stuck(const json_t *groups) {
    for (size_t i = 0; i < json_array_size(groups); i++)
        log_group(json_array_get(groups, i));
}
