/* Puts a client's question to the generations, and joins the answers. */
#pragma once

#include "supervisor/children/child.h"
#include "supervisor/control/client.h"

enum query_kind {
    QUERY_STATUS,
    QUERY_REQUESTS,
    QUERY_STACKS,
    QUERY_STUCK,    /* like stacks, but for the log */
    QUERY_OVERVIEW, /* the status of the draining generations, for another's report */
    QUERY_SYNC,
};

void query_begin(struct client *client, enum query_kind kind);

/* Takes `result`, and answers with it once the serving generation has acted on all it was told. */
void query_sync(struct client *client, json_t *result);

/* Logs the stacks of requests that a generation has reported as stuck. */
void query_stuck_stacks(struct child *child, json_t *requests);

/* Sends a generation the supervisor's half of its report, once the draining ones have answered. */
void query_overview(struct child *child);

void queries_take_answer(struct child *child, const json_t *message);
void queries_review(struct supervisor *supervisor);
