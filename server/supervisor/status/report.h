/* The supervisor's part of the status report. */
#pragma once

#include "supervisor/children/child.h"

/* `reporter` is the generation that the rest of the report is about, or NULL. */
static inline bool is_draining(const struct child *child, const struct child *reporter) {
    return child != reporter && child->stage >= CHILD_RETIRING && !child->ended;
}

/* Joins the supervisor's facts with the generations' `answers`. */
json_t *report_for_eagerctl(struct supervisor *supervisor, const json_t *answers);

/* Answers a generation that is making a report for eg_status_report. `answers` are from the
 * draining generations. */
void report_send_overview(struct child *child, const json_t *answers);
