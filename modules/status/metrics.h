/* The report as Prometheus's metrics. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Also adds fields to `report`. Returns nonzero if out of memory. */
int metrics_write(FILE *out, json_t *report);
