/* Posting a message as JSON, which is how all types but mail deliver. */
#pragma once

#include "../common/transfer.h"
#include "digest.h"
#include "mentions.h"

#include <jansson.h>

#define URL_OPTION                                                                                 \
    { "url", EG_REQUIRED | EG_SECRET, "The address to post to, with its token" }

/* One request that is being made. */
struct delivery {
    const struct service *service;
    eg_message *message;
    const eg_options *options;
    struct mentions mentions;
};

struct service {
    /* Set the limit that the service applies, and leave the other 0. */
    size_t max_body_bytes, max_text_bytes;
    const struct escape *escapes;
    /* Makes the body around the text. NULL if out of memory. */
    json_t *(*wrap)(const struct delivery *delivery, const char *text);
    /* Optional, and called if there is a secret. */
    bool (*sign_url)(CURLU *url, const char *secret);
    /* The field of the reply that is 0 after a success; NULL if the receiver is unknown. */
    const char *code_field;
    /* Whether a refusal is known to have a cause other than the message's content, such as the rate
     * or the token. For any other refusal, eagerd retries with plainer content. */
    bool (*is_unrelated_to_content)(long long code, const char *reason);
};

/* For services that have no way to escape: full-width forms of what begins a tag or a mention. */
extern const struct escape fullwidth_escapes[];

const char *post_check(const eg_options *options);
int post(const struct service *service, eg_message *message, const eg_options *options);
