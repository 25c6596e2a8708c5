/* The calling thread runs a job's task, or a request, or is a module's own. */
#include "servlet/request/current_request.h"

#include "base/clock.h"
#include "servlet/pipeline/handler.h"
#include "servlet/site.h"

#include <limits.h>

/* Not the request's own copy, since a wrapper may ask while another thread has the request. */
const char *ambient_id(void) {
    static _Thread_local char memory[REQUEST_ID_BYTES];
    struct text id = TEXT_IN(memory);
    if (current_task)
        return current_task->id;
    if (!current_request)
        return "";
    request_add_id(current_request, &id);
    return text_end(&id);
}

int ambient_time_left_ms(void) {
    const struct job_task *task = current_task;
    if (!task && current_request)
        return eg_time_left_ms(current_request);
    int64_t deadline_us = request_last_call_us;
    if (task && task->job->site->jobs.stage == JOBS_CLOSED)
        return 0;
    if (task && !task->notice.run)
        deadline_us = earlier(
            deadline_us,
            executor_run_deadline_us(task->job->site->executors[task->job->executor], &task->task));
    int64_t left_us = deadline_us - clock_us();
    return left_us <= 0 ? 0 : (int)earlier((left_us - 1) / 1000 + 1, INT_MAX);
}

void *ambient_state(void) {
    return current_job_mount ? current_job_mount->state : NULL;
}
