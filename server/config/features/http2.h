/* Which protocols a host speaks, and the limits of HTTP/2. */
#pragma once

#include "config/schema/directive.h"

struct http2_config {
    int64_t max_streams, stream_window;
};

struct host_protocols {
    bool is_written;
    bool has_h2, has_h2c, has_http1, prefers_h2;
};

/* ---- Directives ---- */

void apply_protocols(struct builder *builder, const struct node *node);
void finish_protocols(struct builder *builder);

/* clang-format off */
static const struct directive http2_rows[] = {
    {.name = "Protocols", .syntax = "h2|h2c|http/1.1...", .contexts = IN_SERVER | IN_HOST,
     .optional_words = 7, .apply = apply_protocols, .fallback = "h2 http/1.1",
     .help = "h2 is HTTP/2 over TLS, h2c without; the first that a client offers is taken"},
    {.name = "H2MaxSessionStreams", .contexts = IN_SERVER, STORED_IN(http2_config, max_streams),
     AS_COUNT(1, 10000), .fallback = "100",
     .help = "Requests at once on one HTTP/2 connection"},
    {.name = "H2WindowSize", .contexts = IN_SERVER, STORED_IN(http2_config, stream_window),
     AS_SIZE(1024, 16 << 20), .fallback = "256K",
     .help = "How much of a body an HTTP/2 client may send ahead of its handler"},
    {0},
};
/* clang-format on */
