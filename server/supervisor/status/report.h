/* The supervisor's part of the status report. */
#pragma once

#include "supervisor/children/child.h"

/* Joins the supervisor's facts with the generations' `answers`. */
json_t *report_for_eagerctl(struct supervisor *supervisor, const json_t *answers);

/* Answers a generation that is making a report for eg_status_report. `answers` are from the
 * draining generations. */
void report_send_overview(struct child *child, const json_t *answers);
