/* How large a request may be, and how much of all bodies the server may hold. */
#pragma once

#include "config/schema/directive.h"

struct request_limits {
    int64_t line, field_size, fields, buffered_bodies, buffered_responses, cached_files;
};

struct location_limits {
    int64_t body; /* 0: no limit */
};

/* clang-format off */
static const struct directive request_limit_rows[] = {
    {.name = "LimitRequestLine", .contexts = IN_SERVER, STORED_IN(request_limits, line),
     AS_SIZE(16, 1 << 20), .fallback = "8190",
     .help = "A longer request line gets 414"},
    {.name = "LimitRequestFieldSize", .contexts = IN_SERVER, STORED_IN(request_limits, field_size),
     AS_SIZE(16, 1 << 20), .fallback = "8190",
     .help = "A longer header line gets 431"},
    {.name = "LimitRequestFields", .contexts = IN_SERVER, STORED_IN(request_limits, fields),
     AS_COUNT(0, 32767), .fallback = "100",
     .help = "More header lines get 431; 0 is no limit"},
    {.name = "LimitRequestBody", .contexts = IN_SERVER | IN_HOST | IN_LOCATION,
     STORED_IN(location_limits, body), AS_SIZE(0, TERABYTE), .fallback = "64M",
     .help = "A larger body gets 413; 0 is no limit"},
    {.name = "MaxBufferedBodies", .contexts = IN_SERVER, STORED_IN(request_limits, buffered_bodies),
     AS_SIZE(1, 1024 * TERABYTE), .fallback = "1G",
     .help = "All request bodies held at once, in memory or spooled; further ones wait"},
    {.name = "MaxBufferedResponses", .contexts = IN_SERVER,
     STORED_IN(request_limits, buffered_responses), AS_SIZE(1 << 20, 1024 * TERABYTE),
     .fallback = "256M",
     .help = "Memory for all responses that clients have yet to read, in all processes"},
    {.name = "FileCacheSize", .contexts = IN_SERVER, STORED_IN(request_limits, cached_files),
     AS_SIZE(0, TERABYTE), .fallback = "64M",
     .help = "Memory for copies of small files and for compressed files; 0 turns the cache off"},
    {0},
};
/* clang-format on */
