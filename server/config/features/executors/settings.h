/* The settings inside <Executor>. This is all that server/executor knows of the config. */
#pragma once

#include "config/features/executors/alarm_kinds.h"
#include "config/schema/directive.h"

/* Each enum is in the same order as its array of names below. */
enum growth {
    GROWTH_EAGER,
    GROWTH_LAZY,
};

enum reject_policy {
    REJECT_ABORT,
    REJECT_DISCARD,
    REJECT_DISCARD_OLDEST,
    REJECT_CALLER_RUNS,
};

enum queue_policy {
    QUEUE_FIFO,
    QUEUE_CODEL,
};

struct executor_settings {
    int64_t min_spare_threads, max_threads, max_idle_ms, max_queue_size;
    int64_t growth, reserved_threads;
    int64_t offer_timeout_ms, reject_policy;
    int64_t queue_policy, codel_target_ms, codel_interval_ms;
    int64_t queue_timeout_ms, run_timeout_ms, stuck_threshold_ms, stall_threshold_ms; /* 0: off */
    struct alarm_rule alarms[ALARM_KINDS];
    int64_t alarm_clear_ms;
    struct word thread_name_prefix;
    int64_t thread_nice, thread_stack_bytes;
};

/* ---- Directives ---- */

static const char *const growth_names[] = {"eager", "lazy", NULL};
static const char *const reject_policy_names[] = {"abort", "discard", "discard-oldest",
                                                  "caller-runs", NULL};
static const char *const queue_policy_names[] = {"fifo", "codel", NULL};

/* clang-format off */
#define SETTING(field) .contexts = IN_EXECUTOR, STORED_IN(executor_settings, field)

/* Each kind of alarm has three rows. */
#define FOR_ALARMS(field) SETTING(field), .is_for_alarms = true
#define ALARM(kind, stem, unit, most, level, hold, silence, what)                                  \
    {.name = stem "Alarm", .syntax = unit "|off", FOR_ALARMS(alarms[kind].threshold),              \
     .type = VALUE_COUNT, .max = (most), .may_be_off = true, .fallback = (level),                  \
     .help = "Raises an alarm at " what},                                                          \
    {.name = stem "AlarmHold", FOR_ALARMS(alarms[kind].hold_ms), AS_DURATION(0),                   \
     .fallback = (hold), .help = "How long the cause of that alarm must last"},                    \
    {.name = stem "AlarmSilence", FOR_ALARMS(alarms[kind].silence_ms), AS_DURATION(0),             \
     .fallback = (silence),                                                                        \
     .help = "After people have been told of that alarm, how long they are not told again"}
#define SHARE_ALARM(kind, stem, hold, what)                                                        \
    ALARM(kind, stem, "PERCENT", 100, "70", hold, "10m", what)
#define COUNT_ALARM(kind, stem, silence, what)                                                     \
    ALARM(kind, stem, "NUMBER", 1000000000, "1", "0", silence, "this many " what)

static const struct directive executor_setting_rows[] = {
    {.name = "MinSpareThreads", SETTING(min_spare_threads), AS_COUNT(0, 100000),
     .derived = "10, at most MaxThreads",
     .help = "Threads that are started ahead and kept alive"},
    {.name = "MaxThreads", SETTING(max_threads), AS_COUNT(1, 100000), .fallback = "200",
     .help = "The most threads, and so the most handlers running at once"},
    {.name = "MaxIdleTime", SETTING(max_idle_ms), AS_DURATION(0), .fallback = "60s",
     .help = "A thread above the minimum leaves after idling this long"},
    {.name = "MaxQueueSize", SETTING(max_queue_size), AS_COUNT(0, 10000000),
     .derived = "5 x MaxThreads",
     .help = "Requests that may wait for a thread; further ones get 503"},
    {.name = "Growth", SETTING(growth), AS_CHOICE(growth_names, "eager|lazy"), .fallback = "eager",
     .help = "eager starts a thread before it queues; lazy does so only when the queue is full"},
    {.name = "ReservedThreads", SETTING(reserved_threads), AS_COUNT(0, 100000),
     .derived = "MaxThreads / 50, rounded down",
     .help = "A route takes one of the last this many only while it holds fewer than remain free"},
    {.name = "OfferTimeout", SETTING(offer_timeout_ms), AS_DURATION(0), .fallback = "0",
     .help = "How long a request waits for room in a full queue before RejectPolicy applies"},
    {.name = "RejectPolicy", SETTING(reject_policy),
     AS_CHOICE(reject_policy_names, "abort|discard|discard-oldest|caller-runs"),
     .fallback = "abort",
     .help = "With a full queue: 503; close; 503 for the oldest waiter; wait for room"},
    {.name = "QueueTimeout", SETTING(queue_timeout_ms), AS_DURATION_OR_OFF, .fallback = "off",
     .help = "A request not started this long after it was submitted gets 503 and never runs"},
    {.name = "QueuePolicy", SETTING(queue_policy), AS_CHOICE(queue_policy_names, "fifo|codel"),
     .fallback = "fifo",
     .help = "codel serves a standing queue newest first, and gives 503 to the old requests"},
    {.name = "CodelTarget", SETTING(codel_target_ms), AS_DURATION(1), .fallback = "5ms",
     .help = "The wait that codel accepts; it sheds requests at twice this"},
    {.name = "CodelInterval", SETTING(codel_interval_ms), AS_DURATION(1), .fallback = "100ms",
     .help = "How long every wait must pass CodelTarget before codel acts"},
    {.name = "RunTimeout", SETTING(run_timeout_ms), AS_DURATION_OR_OFF, .fallback = "off",
     .help = "After this long in a handler the client gets 504, and the handler is asked to give up"},
    {.name = "StuckThreshold", SETTING(stuck_threshold_ms), AS_DURATION_OR_OFF, .fallback = "30s",
     .help = "After this long in a handler its stack is logged, once"},
    {.name = "StallThreshold", SETTING(stall_threshold_ms), AS_DURATION_OR_OFF, .fallback = "10s",
     .help = "Requests waiting and none completing for this long is logged as a stall"},
    SHARE_ALARM(ALARM_LIVENESS, "Liveness", "10s", "this share of MaxThreads busy"),
    SHARE_ALARM(ALARM_CAPACITY, "Capacity", "5s", "this share of MaxQueueSize queued"),
    COUNT_ALARM(ALARM_REJECT, "Reject", "10m", "requests rejected"),
    COUNT_ALARM(ALARM_QUEUE_TIMEOUT, "QueueTimeout", "10m", "requests expired in the queue"),
    COUNT_ALARM(ALARM_RUN_TIMEOUT, "RunTimeout", "10m", "handlers past RunTimeout"),
    COUNT_ALARM(ALARM_STALL, "Stall", "10m", "requests waiting in a stall"),
    COUNT_ALARM(ALARM_STUCK, "Stuck", "10m", "handlers past StuckThreshold"),
    COUNT_ALARM(ALARM_CRASH, "Crash", "10m", "crashes"),
    COUNT_ALARM(ALARM_RELOAD, "Reload", "0", "failed reloads in a row"),
    COUNT_ALARM(ALARM_CENTRE_VALUE, "CentreValue", "0",
                "values of a config centre refused in a row"),
    ALARM(ALARM_CENTRE_DOWN, "CentreDown", "NUMBER", 1000000000, "1", "1m", "10m",
          "this many config centres not connected"),
    COUNT_ALARM(ALARM_SETTINGS, "Settings", "0", "changed settings"),
    {.name = "AlarmClearAfter", FOR_ALARMS(alarm_clear_ms), AS_DURATION(500), .fallback = "10s",
     .help = "How long its cause must be gone before an alarm clears"},
    {.name = "ThreadNamePrefix", SETTING(thread_name_prefix), AS_WORD("NAME"), .needs_reload = true,
     .derived = "the executor's name",
     .help = "What top -H and gdb call the threads, before their numbers"},
    {.name = "ThreadNice", SETTING(thread_nice), AS_COUNT(-20, 19), .needs_reload = true,
     .fallback = "0",
     .help = "The threads' nice value; 0 leaves them the server's"},
    {.name = "ThreadStackSize", SETTING(thread_stack_bytes), AS_SIZE(128 << 10, 1 << 30),
     .needs_reload = true, .fallback = "1M",
     .help = "The size of each thread's stack"},
    {0},
};
/* clang-format on */
