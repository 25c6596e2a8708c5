/* Takes a request through its phases, which phases.c lists. */
#pragma once

#include "servlet/request/request.h"

/* Runs the phases of the loop. The request then has its host and its location, and either a route
 * and an executor, or a response. Any thread. */
void phases_route(struct eg_request *request);

/* For a request that is refused anyway: finds the host, and with a good head the location and the
 * route, whose error pages and hooks apply. Any thread. */
void phases_prepare_refusal(struct eg_request *request, bool has_good_head);

/* A task's `run`: the phases of the worker. It leaves a response, or an async context. */
void phases_handle(struct task *task);

/* A task's `run` that stops after the providers, for use before the body has come. It leaves the
 * request admitted, or with a response. */
void phases_admit(struct task *task);

/* Repeats phases for the new path of eg_forward. The request keeps its host and its executor, and
 * always has a route afterwards. False if it has its response too. */
bool phases_forward(struct eg_request *request);
