/* Sends an exchange's response and logs it. The caller owns the connection. */
#pragma once

#include "net/exchange.h"

/* Any thread. Writes what the socket takes now. If true, the exchange is over and has left its
 * connection; if false, the connection is WRITING, and its loop must go on. */
bool reply_begin(struct exchange *exchange, int64_t now_ms);

/* Any thread. Ends the exchange by closing the connection, for RejectPolicy discard. */
void reply_with_nothing(struct exchange *exchange);

/* Any thread. The part of reply_begin that fills in `output`. False when memory runs out. */
bool reply_encode(struct exchange *exchange);

/* Whether the server's side lets another request follow the present one. */
bool reply_may_keep_alive(const struct connection *connection);

/* Any thread. Each logs the exchange, takes it from its connection, and returns true. */
bool reply_end_sent(struct exchange *exchange);
bool reply_end_cut(struct exchange *exchange);

/* For the loop. Logs an HTTP/2 request whose head is answered with a reset, and not with a status.
 */
void reply_log_reset(struct exchange *exchange, struct refusal refusal);

/* The rest are for the loop, and free the exchange once it is over. */

/* As reply_begin. */
void reply_from_loop(struct exchange *exchange);
/* Sets up "100 Continue", after which the connection reads the body. */
void reply_continue(struct exchange *exchange);
void reply_resume(struct exchange *exchange);
/* The connection is closing in the middle of the exchange. */
void reply_abandon(struct exchange *exchange);
