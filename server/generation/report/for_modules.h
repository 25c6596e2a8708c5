/* Answers eg_status_report. The main thread makes each report, for all who have asked meanwhile.
 * These functions are its own. */
#pragma once

#include "generation/generation.h"

/* Just before the generation serves. */
void module_reports_open(struct generation *generation);

/* The supervisor's answer to `ask_overview`. */
void module_reports_take_overview(json_t *overview);

/* Once the loop has stopped. It makes the report that all later callers get. */
void module_reports_close(void);
