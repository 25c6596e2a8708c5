/* Sends an exchange's response and logs it. The caller owns the connection. */
#pragma once

#include "net/exchange.h"

/* Any thread. Writes what the socket takes now. If true, the exchange is over and has left its
 * connection. If false, the connection is WRITING, and its loop must send the rest. */
bool reply_begin(struct exchange *exchange, int64_t now_ms);

/* Any thread. Ends the exchange by closing the connection, for RejectPolicy discard. */
void reply_with_nothing(struct exchange *exchange);

/* Any thread. The part of reply_begin that fills in `output`. False when memory runs out. */
bool reply_encode(struct exchange *exchange);

/* Whether the server allows another request on the connection after the present one. */
bool reply_may_keep_alive(const struct connection *connection);

/* Any thread. Each logs the exchange, takes it from its connection, and returns true. */
bool reply_end_sent(struct exchange *exchange);
bool reply_end_cut(struct exchange *exchange);

/* Loop thread only. Logs an HTTP/2 request that is answered with a reset instead of a status. */
void reply_log_reset(struct exchange *exchange, struct refusal refusal);

/* Only the loop may call the rest. They free the exchange once it is over. */

/* As reply_begin. */
void reply_from_loop(struct exchange *exchange);
/* Sets up "100 Continue", after which the connection reads the body. */
void reply_continue(struct exchange *exchange);
void reply_resume(struct exchange *exchange);
/* For a connection that closes in the middle of the exchange. */
void reply_abandon(struct exchange *exchange);
