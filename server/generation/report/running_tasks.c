/* Copies each running task under its executor's lock, and builds the JSON outside the lock. */
#include "generation/report/running_tasks.h"

#include "base/clock.h"
#include "ipc/stack_lines.h"
#include "servlet/jobs/job_task.h"
#include "servlet/lifecycle.h"

#include <stdlib.h>
#include <unistd.h>

struct running_task {
    bool is_task, is_stuck;
    struct thread_identity thread;
    uint64_t number;
    int64_t started_us;
    const struct eg_mount *mount;
    const char *route, *executor;
    union address peer;
    char id[REQUEST_ID_BYTES], method[32], target[256];
};

struct search {
    bool newly_stuck;
    struct buffer found;
};

static void copy_request(struct running_task *seen, const struct eg_request *request) {
    seen->number = request->number;
    seen->mount = request->mount;
    seen->executor = executor_name(request->executor);
    seen->peer = request->peer;
    text_string(&TEXT_IN(seen->id), request->id);
    text_string(&TEXT_IN(seen->method), request->method);
    text_string(&TEXT_IN(seen->target), request->target);
}

static void copy_job_task(struct running_task *seen, const struct job_task *task) {
    seen->number = task->number;
    seen->mount = task->job->mount;
    seen->executor = executor_name(task->job->site->executors[task->job->executor]);
    text_string(&TEXT_IN(seen->id), task->id);
}

static void copy_if_running(struct task *task, void *argument) {
    struct search *search = argument;
    struct job_task *own = job_task_of(task);
    bool *reported_stuck = own ? &own->reported_stuck : &request_of(task)->reported_stuck;
    if (task->state != TASK_RUNNING || (search->newly_stuck && (!task->stuck || *reported_stuck)))
        return;
    *reported_stuck |= search->newly_stuck;
    struct running_task seen = {.is_task = own != NULL,
                                .is_stuck = task->stuck,
                                .thread = *task->thread,
                                .started_us = task->started_us,
                                .route = task->lane_name};
    if (own)
        copy_job_task(&seen, own);
    else
        copy_request(&seen, request_as_submitted(request_of(task)));
    buffer_append_at_once(&search->found, &seen, sizeof seen); /* the executor is locked */
}

static json_t *describe_request(const struct running_task *seen) {
    char host[INET6_ADDRSTRLEN];
    return json_pack(
        "{s:s, s:s, s:I, s:s, s:o, s:o, s:o, s:o, s:o, s:i, s:s, s:I, s:b}", "kind",
        seen->is_task ? "task" : "request", "id", seen->id, "number", (json_int_t)seen->number,
        "method", seen->method, "target", json_text(seen->target), "route", json_text(seen->route),
        "module", json_text(seen->mount->module->descriptor->name), "executor",
        json_text(seen->executor), "thread", json_text(seen->thread.name), "tid", seen->thread.tid,
        "client", seen->is_task ? "" : address_ip_text(&seen->peer, host), "running_ms",
        (json_int_t)((clock_us() - seen->started_us) / 1000), "stuck", seen->is_stuck);
}

static int by_start(const void *left, const void *right) {
    const struct running_task *a = left, *b = right;
    return (a->started_us > b->started_us) - (a->started_us < b->started_us);
}

static json_t *take(struct site *site, bool newly_stuck, size_t most) {
    struct search search = {.newly_stuck = newly_stuck};
    json_t *requests = json_array();
    site_visit(site, copy_if_running, &search);
    struct running_task *found = (void *)search.found.data;
    size_t count = search.found.size / sizeof *found;
    if (found && most != SIZE_MAX)
        qsort(found, count, sizeof *found, by_start);
    for (size_t i = 0; found && i < count && i < most; i++)
        json_array_append_new(requests, describe_request(&found[i]));
    buffer_free(&search.found);
    return requests;
}

json_t *running_tasks_list(struct site *site, bool newly_stuck) {
    return take(site, newly_stuck, SIZE_MAX);
}

json_t *running_tasks_oldest(struct site *site, size_t most, unsigned generation) {
    json_t *requests = take(site, false, most);
    requests_add_generation(requests, generation, getpid());
    return requests;
}
