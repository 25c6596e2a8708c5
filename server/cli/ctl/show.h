/* Prints the server's JSON results as text. */
#pragma once

#include "cli/ctl/table.h"
#include "ipc/json.h"

/* One for each kind of result. */
void show_text(FILE *out, json_t *result);
void show_changes(FILE *out, json_t *result);
void show_alarm_test(FILE *out, json_t *result);
void show_status(FILE *out, json_t *status);
void show_requests(FILE *out, json_t *result);
void show_stacks(FILE *out, json_t *result);

/* The parts of the status that eagerctl top also shows. */
void show_summary(FILE *out, json_t *status);
void show_threads(struct table *table, const json_t *executor);
void show_percentile(struct table *table, const json_t *histogram, const json_t *before,
                     int percent);
void show_warnings(FILE *out, json_t *executors);
