/* Answers the modules' calls of eg_status_report. The main thread builds one report for all callers
 * that are waiting. Only the main thread may call these functions. */
#pragma once

#include "generation/generation.h"

/* Call this just before the generation serves. */
void module_reports_open(struct generation *generation);

/* The supervisor's answer to `ask_overview`. */
void module_reports_take_overview(json_t *overview);

/* Call this once the loop has stopped. It builds the report that all later callers get. */
void module_reports_close(void);
