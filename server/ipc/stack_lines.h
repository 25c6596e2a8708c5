/* How a stack is shown, in the log and by eagerctl. */
#pragma once

#include "ipc/json.h"

/* An array of lines, for an object that has the tracer's "frames" or "problem". */
static inline json_t *stack_lines(const json_t *traced) {
    json_t *lines = json_array(), *frame;
    size_t index;
    json_array_foreach (json_object_get(traced, "frames"), index, frame) {
        json_array_append_new(lines, json_textf("    #%zu %s", index, json_text_of(frame)));
    }
    if (json_object_get(traced, "problem"))
        json_array_append_new(lines,
                              json_textf("    no stack: %s", json_text_at(traced, "problem")));
    return lines;
}

/* Whether an entry in the list of running requests is a background job's task. */
static inline bool is_job_task(const json_t *running) {
    return strcmp(json_text_at(running, "kind"), "task") == 0;
}

static inline void requests_add_generation(json_t *requests, unsigned generation, int pid) {
    json_t *request;
    size_t index;
    json_array_foreach (requests, index, request) {
        json_put_integer(request, "generation", generation);
        json_put_integer(request, "pid", pid);
    }
}
