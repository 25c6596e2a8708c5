/* How long a generation may take to start, to answer and to stop. */
#pragma once

#include "config/schema/directive.h"

struct lifecycle_config {
    int64_t start_timeout_ms, crash_drain_timeout_ms, shutdown_delay_ms;
    int64_t graceful_timeout_ms, watchdog_timeout_ms; /* 0: no timeout */
};

/* clang-format off */
static const struct directive lifecycle_rows[] = {
    {.name = "GracefulShutdownDelay", .contexts = IN_SERVER,
     STORED_IN(lifecycle_config, shutdown_delay_ms), AS_DURATION(0), .fallback = "0",
     .help = "How long a stopping server serves on while ready fails, for a balancer to notice"},
    {.name = "GracefulShutdownTimeout", .contexts = IN_SERVER,
     STORED_IN(lifecycle_config, graceful_timeout_ms), AS_DURATION(0), .fallback = "30s",
     .help = "How long requests may take to drain before they are cut; 0 is no limit"},
    {.name = "StartTimeout", .contexts = IN_SERVER, STORED_IN(lifecycle_config, start_timeout_ms),
     AS_DURATION(1), .fallback = "30s",
     .help = "How long a generation may take to become ready"},
    {.name = "CrashDrainTimeout", .contexts = IN_SERVER,
     STORED_IN(lifecycle_config, crash_drain_timeout_ms), AS_DURATION(0), .fallback = "5s",
     .help = "How long the requests running beside a crash may take to finish"},
    {.name = "WatchdogTimeout", .contexts = IN_SERVER,
     STORED_IN(lifecycle_config, watchdog_timeout_ms), AS_DURATION(0), .fallback = "10s",
     .help = "A process whose loops are silent this long, and 1s at least, is replaced; 0 is never"},
    {0},
};
/* clang-format on */
