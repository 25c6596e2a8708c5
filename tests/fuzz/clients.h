/* Well-behaved clients of front_rig.h's front, for fuzz_generation.c. They check all that they
 * receive. */
#pragma once

#include "front_rig.h"

enum {
    CLIENTS = 4, /* the odd ones speak HTTP/2 */
    MAX_REQUESTS = 32,
    MAX_BODY_BYTES = 300000,
};

/* A healthy generation's response has the request's number in this header. */
#define HEALTHY_HEADER "x-from-a-healthy-generation"

struct request {
    unsigned number; /* its index, and its path */
    size_t upload_size, healthy_size;
    bool is_head, is_1_0, is_chunked, expects_continue;

    /* Its client's. */
    struct client *client; /* NULL once the connection has ended */
    int32_t stream_id;
    size_t uploaded;
    bool is_excused; /* the client has given up on it */
    bool is_over;    /* its response or its stream has ended */
    bool is_complete, has_healthy_header;
    int status;
    struct buffer body;

    /* The generations'. */
    struct player *player; /* that it was last offered to; or NULL */
    struct request_name name;
    bool has_begun, has_met_damage;
    bool is_promised; /* a healthy generation has begun it */
};

extern struct request requests[MAX_REQUESTS];
extern unsigned request_count;

/* That many bytes of it are the body of a healthy response to the request. */
const char *healthy_body(const struct request *request);

/* Each takes the index of a client, which connects as needed. */
/* With `withholds`, the body waits for client_release, or for the client's next request. */
void client_request(unsigned index, struct request request, bool withholds);
void client_release(unsigned index);
/* An HTTP/1 client shuts its side, and an HTTP/2 client resets its last stream. */
void client_interrupt(unsigned index);
void client_leave(unsigned index);

/* Each returns whether any bytes have moved. */
bool clients_send(void);
bool client_receive(unsigned index);

/* Call it once nothing moves any more. Checks that each request has had what it is owed, and
 * closes the connections. */
void clients_finish(void);
