/* The report in other forms than its own JSON, each in the file of its name. */
#pragma once

#include <eagerd_hooks.h>

#include <jansson.h>
#include <stdio.h>

/* As Prometheus's metrics. Also adds fields to `report`. Returns nonzero if out of memory. */
int metrics_write(FILE *out, json_t *report);

/* As the ?auto page of httpd's mod_status. Always returns 0. */
int httpd_fields_write(FILE *out, json_t *report);

/* The collector of the type "json". */
void json_log_collect(const eg_sample *sample, const eg_options *options);
