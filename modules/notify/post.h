/* Posting a message as JSON, which is how all types but mail deliver. */
#pragma once

#include "../common/transfer.h"
#include "digest.h"

#include <jansson.h>

#define URL_OPTION                                                                                 \
    { "url", EG_REQUIRED | EG_SECRET, "The address to post to, with its token" }

struct service {
    /* The one that the service counts; the other is 0. */
    size_t max_body_bytes, max_text_bytes;
    const struct swap *swaps;
    /* Makes the body around the text. NULL if out of memory. */
    json_t *(*wrap)(const eg_message *message, const eg_options *options, const char *text);
    /* Optional, and called if there is a secret. */
    bool (*sign_url)(CURLU *url, const char *secret);
    /* The field of the reply that is 0 after a success; NULL if the receiver is unknown. */
    const char *code_field;
};

/* For services that have no way to escape: lookalikes for what begins a tag or a mention. */
extern const struct swap lookalikes[];

const char *post_check(const eg_options *options);
int post(const struct service *service, eg_message *message, const eg_options *options);
