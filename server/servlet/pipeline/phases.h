/* Takes a request through its phases, which phases.c lists. */
#pragma once

#include "servlet/request/request.h"

/* Runs the phases of the loop. The request then has its host and its location, and either a route
 * and an executor, or a response. Any thread. */
void phases_route(struct site *site, struct eg_request *request);

/* Runs only the first phase, so that a request that is refused before phases_route gets its host's
 * logs and error pages. Any thread. */
void phases_choose_host(struct site *site, struct eg_request *request);

/* A task's `run`: the phases of the worker. It leaves a response, or an async context. */
void phases_handle(struct task *task);

/* A task's `run` that stops after the providers, for use before the body has come. It leaves the
 * request admitted, or with a response. */
void phases_admit(struct task *task);

/* Repeats phases for the new path of eg_forward. The request keeps its host and its executor, and
 * always has a route afterwards. False if it has its response too. */
bool phases_forward(struct eg_request *request);

/* The task to submit for a request that has a route. */
static inline struct task request_task(const struct eg_request *request,
                                       void (*finish)(struct task *),
                                       void (*overdue)(struct task *)) {
    return (struct task){.run = phases_handle,
                         .finish = finish,
                         .overdue = overdue,
                         .lane_number = request->mount->first_lane + request->route->number,
                         .lane_name = request->route->label};
}
