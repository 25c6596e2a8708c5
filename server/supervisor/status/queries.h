/* Puts a client's question to the generations, and joins the answers. */
#pragma once

#include "supervisor/children/child.h"
#include "supervisor/control/client.h"

enum topic {
    TOPIC_STATUS,
    TOPIC_REQUESTS,
    TOPIC_STACKS,
    TOPIC_STUCK,    /* like stacks, but for the log */
    TOPIC_OVERVIEW, /* the status of the draining generations, for another's report */
    TOPIC_NOTHING,
};

void inquiry_begin(struct client *client, enum topic topic);

/* Takes `result`, and answers with it once the serving generation has acted on all it was told. */
void inquiry_confirm(struct client *client, json_t *result);

/* Logs the stacks of requests that a generation has reported as stuck. */
void inquiry_about_stuck(struct child *child, json_t *requests);

/* Sends a generation the supervisor's half of its report, once the draining ones have answered. */
void inquiry_for_overview(struct child *child);

void inquiry_take_answer(struct child *child, const json_t *message);
void inquiries_review(struct supervisor *supervisor);
