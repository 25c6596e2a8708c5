/* Follows an SMTP session, to tell the operator what the mail server answered. */
#pragma once

#include "lists.h"

#include <eagerd_hooks.h>

#include <curl/curl.h>

struct smtp_trace {
    char command[LIST_ITEM_BYTES + 16]; /* the command being answered, if it names an address */
    bool is_past_login;                 /* so no later reply can echo the password */
    bool has_quit;
    bool has_sent_data;            /* so later replies are about the mail's content */
    bool is_content_refused;       /* permanently: with a 5xx, not a 4xx */
    char reply[EG_ANSWER_BYTES];   /* the last one */
    char refusal[EG_ANSWER_BYTES]; /* the last 4xx or 5xx */
};

/* Call before the transfer. `trace` must outlive the handle. */
void smtp_trace_start(struct smtp_trace *trace, CURL *curl);

/* Puts the transfer's outcome in the message's answer. */
void smtp_trace_explain(const struct smtp_trace *trace, CURL *curl, CURLcode result,
                        eg_message *message);
