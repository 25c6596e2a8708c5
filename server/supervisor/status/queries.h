/* Queries: asks the generations and the front for status, requests or stacks, and joins the
 * answers. */
#pragma once

#include "supervisor/children/child.h"
#include "supervisor/control/client.h"

enum query_kind {
    QUERY_STATUS,
    QUERY_REQUESTS,
    QUERY_STACKS,
    QUERY_STUCK,    /* like stacks, but for the log */
    QUERY_OVERVIEW, /* the others' status, for the report that a generation makes */
    QUERY_SYNC,     /* asks for nothing; see query_sync */
};

void query_begin(struct client *client, enum query_kind kind);

/* Takes `result`, and answers the client with it once the serving generation has handled all
 * earlier messages. */
void query_sync(struct client *client, json_t *result);

/* Logs the stacks of the requests that a generation has reported as stuck. */
void query_stuck_stacks(struct child *child, json_t *requests);

/* Sends a generation the supervisor's half of the status report, once the front and the draining
 * generations have answered. */
void query_overview(struct child *child);

void queries_take_answer(struct child *child, const json_t *message);
void queries_review(struct supervisor *supervisor);
