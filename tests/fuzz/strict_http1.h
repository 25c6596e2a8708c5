/* Reads what an HTTP/1 client has received, with no leniency. */
#pragma once

#include "clients.h"

/* Takes the request's response off `rest`, which may end anywhere in it. Returns whether another
 * may follow. */
bool read_http1_response(struct bytes *rest, struct request *request);
