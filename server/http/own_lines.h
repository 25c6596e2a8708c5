/* Which of its own headers the server adds to a response, in any protocol. */
#pragma once

#include "servlet/request/request.h"

#define SERVER_TOKEN "eagerd"

struct own_lines {
    bool date, server, request_id;
};

/* Interceptors have seen the last two of a sealed response, and may have unset them. */
static inline struct own_lines own_lines_for(const struct response *response) {
    return (struct own_lines){true, !response->is_sealed, !response->is_sealed};
}

/* For each header of the response, which takes the place of the server's. */
static inline void own_lines_yield_to(struct own_lines *own, const struct header *header) {
    own->date &= !header_is(header, "Date");
    own->server &= !header_is(header, "Server");
    own->request_id &= !header_is(header, "X-Request-Id");
}
