/* The connection limit, keep-alive, and connection timeouts. */
#pragma once

#include "config/schema/directive.h"

/* One stage of RequestReadTimeout. Every `min_rate` bytes received extend the timeout by a second,
 * up to `max_ms`. */
struct read_timeout {
    int64_t initial_ms, max_ms, min_rate; /* 0 means, in order: no timeout, no cap, no extension */
};

struct connection_config {
    int64_t max_connections; /* UNSET: what the descriptor limit allows */
    int64_t timeout_ms, keep_alive, keep_alive_timeout_ms, max_keep_alive_requests;
    struct read_timeout handshake_timeout, head_timeout, body_timeout;
    int64_t uses_uring;
};

/* ---- Directives ---- */

#define DEFAULT_READ_TIMEOUT "handshake=20 header=20 body=20,MinRate=500"

void begin_connections(struct builder *builder);
void apply_read_timeout(struct builder *builder, const struct node *node);

/* clang-format off */
static const struct directive connection_rows[] = {
    {.name = "MaxConnections", .contexts = IN_SERVER, STORED_IN(connection_config, max_connections),
     AS_COUNT(1, 10000000), .derived = "16384, or what the descriptor limit allows",
     .help = "With this many open, the longest idle makes room or accepting pauses"},
    {.name = "Timeout", .contexts = IN_SERVER, STORED_IN(connection_config, timeout_ms),
     AS_DURATION(1), .fallback = "60s",
     .help = "How long reading a request or writing a response may make no progress"},
    {.name = "KeepAlive", .contexts = IN_SERVER, STORED_IN(connection_config, keep_alive), AS_FLAG,
     .fallback = "On",
     .help = "Whether a connection may carry more than one request"},
    {.name = "KeepAliveTimeout", .contexts = IN_SERVER,
     STORED_IN(connection_config, keep_alive_timeout_ms), AS_DURATION(1), .fallback = "75s",
     .help = "How long a connection may idle between requests"},
    {.name = "MaxKeepAliveRequests", .contexts = IN_SERVER,
     STORED_IN(connection_config, max_keep_alive_requests), AS_COUNT(0, 1000000000),
     .fallback = "0",
     .help = "Requests on one connection; 0 is no limit"},
    {.name = "RequestReadTimeout", .contexts = IN_SERVER,
     .syntax = "[handshake=TIME] [header=TIME[-MAX][,MinRate=BYTES]] [body=TIME[-MAX][,MinRate=BYTES]]",
     .optional_words = 2, .apply = apply_read_timeout, .fallback = DEFAULT_READ_TIMEOUT,
     .help = "How long a request may take to arrive before it gets 408"},
    {.name = "EnableIOUring", .contexts = IN_SERVER, STORED_IN(connection_config, uses_uring),
     AS_FLAG, .fallback = "On",
     .help = "Whether sockets are read and written in batches through io_uring, where the kernel allows"},
    {0},
};
/* clang-format on */
