/* What is worth telling of the talk with a mail server. */
#pragma once

#include "lists.h"

#include <eagerd_hooks.h>

#include <curl/curl.h>

struct dialogue {
    char party[LIST_ITEM_BYTES + 16]; /* the command being answered, if it names an address */
    bool has_begun; /* logging in is over, so no reply can be an echo of the password */
    bool has_quit;
    bool has_sent_letter;          /* so the replies from now on are about its content */
    bool is_letter_refused;        /* for good: with a 5xx, and not a 4xx */
    char reply[EG_ANSWER_BYTES];   /* the last one */
    char refusal[EG_ANSWER_BYTES]; /* the last 4xx or 5xx */
};

/* Before the transfer. The dialogue must outlast the handle. */
void dialogue_listen(struct dialogue *dialogue, CURL *curl);

/* Puts the transfer's outcome in the message's answer. */
void dialogue_tell(const struct dialogue *heard, CURL *curl, CURLcode result, eg_message *message);
