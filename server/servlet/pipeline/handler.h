/* Calls a request's filters and handler, and logs in its name. */
#pragma once

#include "base/log.h"
#include "servlet/loader/mount.h"
#include "servlet/request/request.h"

/* The request whose handler this thread is in, or NULL. An async callback has a stand-in for its own. */
extern _Thread_local struct eg_request *current_request;

/* Answers 500 in the name of a handler that has crashed. Its cleanups do not run. The response is
 * made in `memory`, which must last. */
void handler_abandon(struct eg_request *request, void *memory, size_t size);

/* A task's `run`, for a request that has a route. It leaves a response, or an async context. */
void handler_run(struct task *task);

static inline struct task handler_task(const struct eg_request *request,
                                       void (*finish)(struct task *),
                                       void (*overdue)(struct task *)) {
    return (struct task){.run = handler_run,
                         .finish = finish,
                         .overdue = overdue,
                         .lane_number = request->mount->first_lane + request->route->number,
                         .lane_name = request->route->label};
}

/* A task's `run` that only asks the providers, before the body has come. It leaves the request
 * admitted, or with a response. */
void handler_admit(struct task *task);

/* By the route that the request came to, whichever it has been forwarded to. */
static inline bool request_has_streamed_body(const struct eg_request *request) {
    return request_as_submitted(request)->route->is_streamed;
}

/* Runs the request's next stage, which leaves a response or an async context. */
void handler_run_stage(struct eg_request *request);

/* Logs a result that is no success, after the words `who`, and makes the response fit it. */
void handler_answer_failure(struct eg_request *request, int result, const char *who);

/* For when no module will respond any more: runs the cleanups and settles the files. It may block.
 */
void handler_conclude(struct eg_request *request);

/* Adds "[client ...] [id ...] [route ...] ". It reads only what is constant, so any thread may. */
void request_add_context(const struct eg_request *request, struct text *text);

/* A line in the error log with that context. */
void request_log(const struct eg_request *request, enum log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
