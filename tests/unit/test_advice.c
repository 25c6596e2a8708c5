/* The sizing advice that steady, made-up workloads get on two CPUs. */
#include "base/text.h"
#include "executor/advice.h"
#include "suite.h"

#include <stdlib.h>

static struct advisor advisor;
static struct executor_settings settings;

static void forget(void) {
    advisor = (struct advisor){0};
}

/* With LivenessAlarm as it is by default. */
#define GIVEN(...) given((struct executor_settings){__VA_ARGS__})
static void given(struct executor_settings wanted) {
    settings = wanted;
    settings.alarms[ALARM_LIVENESS] = (struct alarm_rule){.threshold = 70, .hold_ms = 10000};
}

SUITE(.name = "advice", .after_each = forget);

struct workload {
    int64_t active, queued, run_ms;
    int64_t rejected, expired; /* per second */
    int64_t cpu_percent, connections, age_ms;
    double runnable, runnable_elsewhere;
};

#define OBSERVE(seconds, ...) observe(seconds, (struct workload){__VA_ARGS__})
static void observe(int seconds, struct workload load) {
    const int64_t per_second = 1000 / ADVICE_SAMPLE_MS;
    for (int i = 0; i < seconds * per_second; i++) {
        struct advice_sample sample = advisor.last;
        struct task_counts *tasks = &sample.stats.tasks;
        int64_t completed = load.run_ms ? load.active * ADVICE_SAMPLE_MS / load.run_ms : 0;
        tasks->active = load.active;
        tasks->queued = load.queued;
        tasks->completed += completed;
        tasks->rejected += load.rejected / per_second;
        tasks->expired += load.expired / per_second;
        tasks->submitted =
            tasks->completed + tasks->rejected + tasks->expired + tasks->active + tasks->queued;
        sample.stats.run_sum_us += completed * load.run_ms * 1000;
        sample.now_ms += ADVICE_SAMPLE_MS;
        sample.cpus = 2;
        sample.cpu_us += load.cpu_percent * sample.cpus * ADVICE_SAMPLE_MS * 10;
        sample.median_age_us = load.age_ms * 1000;
        sample.connections = load.connections;
        sample.runnable = load.runnable;
        sample.runnable_elsewhere = load.runnable_elsewhere;
        advisor_add(&advisor, &settings, &sample);
    }
}

/* A line for each piece, with the settings that it asks for in brackets. */
static const char *advice(void) {
    static char memory[1024];
    struct text lines = TEXT_IN(memory);
    struct advice pieces[MAX_ADVICE];
    size_t count = advisor_explain(&advisor, &settings, pieces);
    for (size_t i = 0; i < count; i++)
        text_format(&lines, "%s [%s]\n", pieces[i].text,
                    pieces[i].needs_stacks ? "stacks" : pieces[i].settings);
    return text_end(&lines);
}

TEST(a_pool_that_keeps_up_or_queues_only_now_and_then_gets_none) {
    GIVEN(.max_threads = 10);
    OBSERVE(20, .active = 6, .run_ms = 50);
    CHECK_STRING(advice(), "");
    for (int i = 0; i < 5; i++) {
        OBSERVE(4, .active = 1, .run_ms = 50);
        OBSERVE(1, .active = 10, .queued = 20, .run_ms = 50);
    }
    CHECK_STRING(advice(), "");
}

TEST(clients_that_wait_their_turn_get_threads_and_stay_below_the_alarm) {
    GIVEN(.max_threads = 10);
    OBSERVE(5, .active = 10, .queued = 40, .run_ms = 50, .cpu_percent = 2);
    CHECK_CONTAINS(advice(), "threads are the limit and the CPU is idle (2% used); raise "
                             "MaxThreads to about 73,");
    settings.alarms[ALARM_LIVENESS].threshold = 25;
    CHECK_CONTAINS(advice(), "[MaxThreads=210]");
    settings.alarms[ALARM_LIVENESS].threshold = 0; /* the dashboard still warns at 90% */
    CHECK_CONTAINS(advice(), "[MaxThreads=57]");
}

TEST(following_the_advice_ends_it_at_any_load_and_threshold) {
    for (int64_t percent = 10; percent <= 100; percent += 15) {
        for (int64_t clients = 3; clients < 3000; clients += 1 + clients / 4) {
            struct advice pieces[MAX_ADVICE];
            forget();
            GIVEN(.max_threads = 2);
            settings.alarms[ALARM_LIVENESS].threshold = percent;
            OBSERVE(2, .active = 2, .queued = clients - 2, .run_ms = 50);
            CHECK(advisor_explain(&advisor, &settings, pieces) == 1);
            settings.max_threads = strtoll(pieces[0].settings + strlen("MaxThreads="), NULL, 10);
            CHECK(clients * 100 < settings.max_threads * (percent < 90 ? percent : 90));
            forget();
            OBSERVE(15, .active = clients, .run_ms = 50);
            CHECK_STRING(advice(), "");
        }
    }
}

TEST(a_large_reserve_is_added) {
    GIVEN(.max_threads = 20, .reserved_threads = 20);
    OBSERVE(5, .active = 10, .queued = 2, .run_ms = 50);
    CHECK_CONTAINS(advice(), "[MaxThreads=32]");
}

TEST(a_pool_that_raises_the_liveness_alarm_gets_advice_although_nothing_waits) {
    GIVEN(.max_threads = 13);
    OBSERVE(9, .active = 10, .run_ms = 50);
    CHECK_STRING(advice(), "");
    OBSERVE(2, .active = 10, .run_ms = 50);
    CHECK_CONTAINS(advice(), "more threads are busy than LivenessAlarm allows");
    CHECK_CONTAINS(advice(), "[MaxThreads=16]");
}

TEST(with_refusals_it_is_the_rate_times_the_run_time) {
    /* 600 a second for 500 ms need 300 threads on average, however long the queue. */
    GIVEN(.max_threads = 200);
    OBSERVE(5, .active = 200, .queued = 1000, .run_ms = 500, .rejected = 200, .cpu_percent = 2);
    CHECK_CONTAINS(advice(), "[MaxThreads=520]");
}

TEST(a_fast_route_does_not_hide_what_the_refused_slow_one_needs) {
    /* The same, but beside so many short requests that the mean run time is 10 ms. */
    GIVEN(.max_threads = 200);
    OBSERVE(5, .active = 200, .queued = 1000, .run_ms = 10, .age_ms = 250, .rejected = 200);
    CHECK_CONTAINS(advice(), "[MaxThreads=520]");
}

TEST(clients_that_retry_at_once_count_as_their_connections_within_bounds) {
    const int64_t connections[] = {0, 100, 16000};
    const char *const advised[] = {"[MaxThreads=59]", "[MaxThreads=150]", "[MaxThreads=290]"};
    GIVEN(.max_threads = 10);
    for (size_t i = 0; i < array_length(connections); i++) {
        forget();
        OBSERVE(5, .active = 10, .run_ms = 250, .rejected = 40000, .cpu_percent = 10,
                .connections = connections[i]);
        CHECK_CONTAINS(advice(), advised[i]);
    }
}

TEST(short_bursts_that_overflow_need_a_longer_queue) {
    GIVEN(.max_threads = 10, .max_queue_size = 50);
    OBSERVE(5, .active = 1, .run_ms = 2, .rejected = 400);
    CHECK_CONTAINS(advice(), "[MaxQueueSize=300]");
}

TEST(it_stops_at_what_the_cpu_can_feed_and_says_so) {
    GIVEN(.max_threads = 12);
    OBSERVE(5, .active = 12, .queued = 500, .run_ms = 10, .cpu_percent = 60);
    CHECK_CONTAINS(advice(), "the CPU has some room (60% used); raise MaxThreads to about 20, "
                             "which fills the CPU;");
}

TEST(a_busy_cpu_is_the_limit) {
    GIVEN(.max_threads = 10);
    OBSERVE(5, .active = 10, .queued = 40, .run_ms = 50, .cpu_percent = 95);
    CHECK_CONTAINS(advice(), "the CPU is the limit, so more threads will not");
}

TEST(a_cpu_that_another_program_takes_is_the_limit) {
    GIVEN(.max_threads = 10);
    OBSERVE(5, .active = 10, .queued = 40, .run_ms = 50, .cpu_percent = 30, .runnable = 10);
    CHECK_CONTAINS(advice(), "the CPU is the limit");
}

TEST(the_cpu_is_no_limit_for_handlers_that_sleep_while_another_executor_computes) {
    GIVEN(.max_threads = 10);
    OBSERVE(5, .active = 10, .queued = 40, .run_ms = 50, .cpu_percent = 100,
            .runnable_elsewhere = 8);
    CHECK_CONTAINS(advice(), "used mostly by other executors (100% used); raise MaxThreads");
}

TEST(threads_that_cannot_start_are_not_met_with_a_higher_limit) {
    GIVEN(.max_threads = 100);
    OBSERVE(5, .active = 10, .queued = 40, .run_ms = 50);
    CHECK_CONTAINS(advice(), "the system lets no more threads start");
}

TEST(lazy_growth_is_named_with_the_threads_that_eager_growth_will_need) {
    GIVEN(.growth = GROWTH_LAZY, .max_threads = 100);
    OBSERVE(5, .active = 10, .queued = 30, .run_ms = 50);
    CHECK_CONTAINS(advice(), "[Growth=eager]");
    OBSERVE(5, .active = 10, .queued = 190, .run_ms = 50);
    CHECK_CONTAINS(advice(), "[Growth=eager MaxThreads=290]");
}

TEST(a_queue_longer_than_its_timeout_can_use_is_named) {
    GIVEN(.max_threads = 10, .max_queue_size = 1000, .queue_timeout_ms = 2000);
    OBSERVE(5, .active = 10, .queued = 300, .run_ms = 250, .expired = 100);
    CHECK_CONTAINS(advice(), "lower MaxQueueSize to about 80 [MaxQueueSize=80]");
    settings.max_queue_size = 100;
    CHECK(!strstr(advice(), "MaxQueueSize"));
}

TEST(the_queue_is_not_sized_before_anything_has_completed) {
    GIVEN(.max_threads = 10, .max_queue_size = 50, .queue_timeout_ms = 2000);
    OBSERVE(5, .active = 10, .queued = 30, .expired = 16);
    CHECK(!strstr(advice(), "MaxQueueSize"));
}

TEST(a_stall_is_not_met_with_more_threads) {
    GIVEN(.max_threads = 10);
    OBSERVE(15, .active = 10, .queued = 30);
    advisor.last.stats.stalled = true;
    CHECK_STRING(advice(), "no handler completes, so more threads would only hang too; see where "
                           "they wait [stacks]\n");
}

TEST(it_is_withdrawn_soon_after_the_pressure_and_forgets_an_old_peak) {
    GIVEN(.max_threads = 10);
    OBSERVE(1, .active = 10, .queued = 400, .run_ms = 50);
    OBSERVE(40, .active = 10, .queued = 40, .run_ms = 50);
    CHECK_CONTAINS(advice(), "[MaxThreads=73]");
    OBSERVE(4, .active = 0);
    CHECK_STRING(advice(), "");
}
