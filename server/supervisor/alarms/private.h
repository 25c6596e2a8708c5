/* What the two halves of alarms.h share: alarms.c raises alarms, and notifiers.c delivers them. */
#pragma once

#include "config/features/executors/alarm_kinds.h"
#include "supervisor/alarms/alarms.h"

struct alarms {
    struct list executors; /* of struct executor_alarms */
    json_t *recent;        /* the latest notices, newest first */

    struct list notifiers;
    json_t *tests; /* an array: the results of each unfinished test, oldest first */
    struct helper_context helpers;
};

/* Queues a reference to the notice for each Notify line that wants it. */
void notifiers_post(struct alarms *alarms, enum alarm_kind kind, json_t *notice);

void notifiers_free(struct alarms *alarms);
