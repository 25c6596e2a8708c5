/* The eg_ functions that tell a handler or a task how long it may still run. */
#include "base/clock.h"
#include "servlet/jobs/job_task.h"

#include <limits.h>

static int64_t request_deadline_us(struct eg_request *request) {
    int64_t deadline_us = request->suspended_until_us;
    if (!deadline_us)
        deadline_us = executor_run_deadline_us(request->executor, &request->task);
    return request->give_up
               ? 0
               : earlier(deadline_us, request->is_paced ? paced_give_up_us : drain_give_up_us);
}

int eg_time_left_ms(eg_request *req) {
    RESOLVE(req, 0);
    if (!req && !current_task)
        req = current_request;
    int64_t deadline_us = req            ? request_deadline_us(req)
                          : current_task ? job_task_deadline_us(current_task)
                                         : drain_give_up_us;
    int64_t left_us = deadline_us - clock_us();
    return left_us <= 0 ? 0 : (int)earlier((left_us - 1) / 1000 + 1, INT_MAX);
}

int eg_should_give_up(eg_request *req) {
    RESOLVE(req, 1);
    return eg_time_left_ms(req) == 0;
}
