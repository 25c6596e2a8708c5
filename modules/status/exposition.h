/* Writes figures of the report in Prometheus's text format. */
#pragma once

#include <jansson.h>
#include <stdio.h>

enum metric_type {
    GAUGE,     /* of a number, a boolean, or an array's length */
    COUNTER,   /* of a number */
    HISTOGRAM, /* of a histogram in the report */
    INFO,      /* a gauge of 1, with a text as a label that is named like its field */
};

/* The report's unit, as the number of decimals that it has in seconds. */
enum unit {
    PLAIN = 0,
    FROM_MS = 3,
    FROM_US = 6,
};

struct metric {
    const char *name; /* after the group's prefix; NULL ends a table */
    enum metric_type type;
    const char *field; /* as for report_at, from each subject; "" is the subject itself */
    enum unit unit;
    const char *help;
};

enum {
    MOST_STEPS = 4
};

/* Metrics of the same subjects, such as every executor. */
struct metric_group {
    const char *prefix;
    /* The path from the report to each subject. A step with a label matches every key that ends
     * with `key`, and the key becomes the label's value. Keys are unique, so the series are too. */
    struct step {
        const char *key, *label;
    } steps[MOST_STEPS + 1];
    const struct metric *metrics;
};

/* A figure that the report lacks has no series: a 0 would look like a counter's reset. */
void exposition_write(FILE *out, json_t *report, const struct metric_group *group);
