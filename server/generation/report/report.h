/* Builds a generation's part of the status report. Scripts rely on its fields, which
 * docs/reference/report.md lists. */
#pragma once

#include "generation/generation.h"
#include "ipc/json.h"

/* For eagerctl. The supervisor adds the rest. */
json_t *report_for_supervisor(struct generation *generation);

/* The whole report, for eg_status_report. `overview` is the supervisor's part, or NULL. */
json_t *report_for_module(struct generation *generation, json_t *overview);
