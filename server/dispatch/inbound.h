/* Takes what the front says about a request. Only the dispatcher may call these. */
#pragma once

#include "dispatch/state.h"

/* Takes the message's descriptor. */
void dispatcher_take(struct dispatcher *dispatcher, struct message *message);

/* Does what is due for a call, which may free it. False if the ring is full. */
bool call_review(struct call *call);
