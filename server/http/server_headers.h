/* Which of its own headers the server adds to a response, in any protocol. */
#pragma once

#include "http/heads.h"

#define SERVER_TOKEN "eagerd"

struct server_headers {
    bool date, server, request_id;
};

/* A finalized response got Server and X-Request-Id before its head hooks, which may have unset
 * them. */
static inline struct server_headers server_headers_for(const struct response_head *response) {
    return (struct server_headers){true, !response->is_finalized, !response->is_finalized};
}

/* Call this for each header of the response, since such a header replaces the server's. */
static inline void server_headers_note(struct server_headers *own, const struct header *header) {
    own->date &= !header_is(header, "Date");
    own->server &= !header_is(header, "Server");
    own->request_id &= !header_is(header, "X-Request-Id");
}
