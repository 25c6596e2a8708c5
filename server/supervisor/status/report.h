/* The supervisor's part of the status report. */
#pragma once

#include "supervisor/children/child.h"

/* For eagerctl: joins its own facts with the generations' reports. */
json_t *report_for_eagerctl(struct supervisor *supervisor, const json_t *answers);

/* Answers a generation that is making a report of its own. `answers` are the draining ones'. */
void report_send_overview(struct child *child, const json_t *answers);
