/* Sends a call's messages to the front, one at a time. Only the thread that has the call's `reply`
 * may call these. */
#pragma once

#include "dispatch/state.h"

/* Each of these prepares what reply_flush is to send. Nothing else may be waiting for that. */

/* The payload must last until it is sent. */
void reply_say(struct call *call, enum message_type type, const void *payload, size_t size);

/* The response of `request`, which is the call's own or its substitute. Of a stream, only the head.
 * With RESPONSE_IS_UNANSWERED, only the status counts. */
void reply_respond(struct call *call, struct eg_request *request, unsigned flags);

/* A refusal, in place of the response of a request that no module has. It ends the connection. */
void reply_refuse(struct call *call, struct refusal refusal);

/* The response, or else the refusal, of a request that a module still has. */
void reply_in_place_of_module(struct call *call, const struct response *response,
                              struct refusal refusal);

/* Sends as much as the ring has room for. Returns whether that was all. */
bool reply_flush(struct call *call);

/* Any thread. Tells the front that no answer will come. False if the ring is full. */
bool reply_abandon(struct dispatcher *dispatcher, struct request_name name);
