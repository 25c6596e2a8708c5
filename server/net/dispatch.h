/* Gives a whole request to its executor, and sends whatever comes of that. */
#pragma once

#include "net/connection.h"

/* The request has a route, and `run` is phases_handle or phases_admit. The connection is lent
 * afterwards. */
void dispatch_request(struct connection *connection, void (*run)(struct task *task));

/* For a connection that has come back OVERDUE: sends 504 while the handler runs on. */
void dispatch_answer_overdue(struct connection *connection);
