/* Takes what a generation says about an exchange. */
#pragma once

#include "front/exchange/exchange.h"

/* Takes the message's descriptor. False if the message makes no sense. */
bool inbound_take(struct link *link, struct message *message);

/* Takes back an exchange that its generation will not answer, by its claim: the next generation
 * runs it if it had not begun, and else words its failure, which is `if_begun` unless it has
 * crashed. */
void inbound_recall(struct exchange *exchange, enum claim claim, struct refusal if_begun);

/* Takes a request whose body is being collected from a generation that has retired, for the next
 * to judge. It fails instead if a damaged generation has begun it. */
void inbound_take_back_upload(struct exchange *exchange);
