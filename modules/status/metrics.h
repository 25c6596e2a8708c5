/* The report as Prometheus's metrics. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* It adds to the report. Not 0 if out of memory. */
int metrics_write(FILE *out, json_t *report);
