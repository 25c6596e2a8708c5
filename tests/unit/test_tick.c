/* What an executor notices about handlers that take long, and how it times them. */
#include "logged.h"
#include "pool.h"
#include "suite.h"

SUITE(.name = "tick", .after_each = pool_close);

/* ---- RunTimeout ---- */

static atomic_int overdue_calls;

static void count_overdue(struct task *task) {
    (void)task;
    overdue_calls++;
}

static struct job *hold_with_run_timeout(int64_t timeout_ms) {
    POOL(.max_threads = 1, .run_timeout_ms = timeout_ms);
    struct job *job = jobs_make(1, HELD);
    job->task.overdue = count_overdue;
    overdue_calls = 0;
    executor_submit(pool, &job->task);
    AWAIT(job->runs, 1);
    return job;
}

TEST(an_overdue_task_is_told_once_and_stays_active_until_it_returns) {
    struct job *job = hold_with_run_timeout(100);
    CHECK_INT(executor_run_deadline_us(pool, &job->task), pool_now_us + 100000);
    pool_advance(99);
    CHECK_INT(overdue_calls, 0);
    CHECK_INT(executor_tick(pool), 1);
    pool_advance(1);
    CHECK_INT(overdue_calls, 1);
    CHECK_COUNTS(.submitted = 1, .active = 1);
    pool_advance(100);
    jobs_release(job, 1);
    AWAIT(job->outcome, TASK_COMPLETED);
    CHECK_INT(overdue_calls, 1);
    CHECK_INT(pool_stats().timed_out, 1);
}

TEST(a_late_return_is_overdue_even_without_a_tick) {
    struct job *job = hold_with_run_timeout(100);
    pool_now_us += 100000;
    jobs_release(job, 1);
    AWAIT(job->outcome, TASK_COMPLETED);
    CHECK_INT(overdue_calls, 1);
}

TEST(a_new_run_timeout_applies_to_a_running_task) {
    struct job *job = hold_with_run_timeout(0);
    pool_advance(5000);
    CHECK_INT(executor_run_deadline_us(pool, &job->task), INT64_MAX);
    executor_configure(pool, &(struct executor_settings){.max_threads = 1, .run_timeout_ms = 100});
    executor_tick(pool);
    CHECK_INT(overdue_calls, 1);
}

/* ---- Stuck and stalled ---- */

TEST(a_stuck_task_is_counted_once_and_the_total_stays) {
    POOL(.max_threads = 2, .stuck_threshold_ms = 1000);
    struct job *job = hold(1);
    pool_advance(999);
    hold(1);
    CHECK_INT(pool_stats().stuck, 0);
    pool_advance(1);
    CHECK_INT(pool_stats().stuck_now, 1);
    pool_advance(1);
    jobs_release(job, 1);
    AWAIT(job->outcome, TASK_COMPLETED);
    CHECK_INT(pool_stats().stuck_now, 0);
    CHECK_INT(pool_stats().stuck, 1);
}

TEST(a_stall_is_logged_as_it_starts_and_as_it_ends) {
    POOL(.max_threads = 1, .max_queue_size = 5, .stall_threshold_ms = 1000);
    struct job *job = hold(1);
    jobs_submit(2, HELD);
    pool_advance(1000);
    CHECK(pool_stats().stalled);
    CHECK_CONTAINS(logged(), "\"unit\" has stalled: 2 waiting, and none of the 1 running");
    pool_advance(2000);
    CHECK_STRING(logged(), "");
    jobs_release(job, 1);
    AWAIT(job->outcome, TASK_COMPLETED);
    pool_advance(0);
    CHECK(!pool_stats().stalled);
    CHECK_CONTAINS(logged(), "has ended after 3000 ms");
}

TEST(idling_a_lone_slow_task_and_a_slow_queue_are_no_stall) {
    POOL(.max_threads = 1, .max_queue_size = 5, .stall_threshold_ms = 1000);
    pool_advance(60000);
    struct job *jobs = hold(1);
    pool_advance(60000);
    jobs_submit(4, HELD);
    for (int i = 0; i < 3; i++) {
        pool_advance(999);
        jobs_release(&jobs[i], 1);
        AWAIT(jobs[i + 1].runs, 1);
    }
    CHECK_STRING(logged(), "");
}

TEST(an_idle_executor_asks_for_few_ticks) {
    POOL(.max_threads = 1, .offer_timeout_ms = 1000, .queue_timeout_ms = 1000,
         .queue_policy = QUEUE_CODEL, .codel_target_ms = 5, .codel_interval_ms = 100);
    CHECK_INT(executor_tick(pool), 100);
}

/* ---- Histograms ---- */

TEST(waiting_and_running_are_timed_apart_and_by_lane) {
    POOL(.max_threads = 1, .max_queue_size = 1);
    struct job *first = hold(1), *second = jobs_submit_to(3, 1, HELD);
    pool_advance(30);
    jobs_release(first, 1);
    AWAIT(second->runs, 1);
    pool_advance(7);
    jobs_release(second, 1);
    AWAIT(second->outcome, TASK_COMPLETED);

    struct timings all;
    struct lane_stats lane;
    size_t number = 1;
    for (int reading = 0; reading < 2; reading++) {
        executor_timings(pool, &all);
        CHECK_INT(all.queue_wait.sum_us, 30000);
        CHECK_INT(all.run_time.sum_us, 37000);
        REQUIRE(executor_next_lane(pool, &number, &lane));
        CHECK_INT(number, 3);
        CHECK_INT(lane.timings.queue_wait.sum_us, 30000);
        CHECK_INT(lane.timings.run_time.sum_us, 7000);
    }
}

TEST(the_buckets_meet_without_gap_or_overlap) {
    for (size_t bucket = 0; bucket < HISTOGRAM_BUCKETS - 1; bucket++) {
        CHECK_INT(histogram_bucket(histogram_bound_us(bucket)), bucket);
        CHECK_INT(histogram_bucket(histogram_bound_us(bucket) + 1), bucket + 1);
    }
    CHECK_INT(histogram_bucket(-1), 0);
    CHECK_INT(histogram_bucket(INT64_MAX), HISTOGRAM_BUCKETS - 1);
}

TEST(a_percentile_is_at_most_a_quarter_above_the_truth) {
    struct histogram histogram = {0};
    CHECK_INT(histogram_percentile_us(&histogram, 99), 0);
    for (int64_t i = 1; i <= 100; i++)
        histogram_add(&histogram, i * i * i);
    for (int percent = 1; percent <= 100; percent++) {
        int64_t truth = (int64_t)percent * percent * percent;
        int64_t given = histogram_percentile_us(&histogram, percent);
        CHECK(given >= truth && given <= truth + truth / 4);
    }
    CHECK_INT(histogram_percentile_us(&histogram, 100), 1000000);
    histogram_add(&histogram, INT64_C(86400000000));
    CHECK_INT(histogram_percentile_us(&histogram, 100), INT64_C(86400000000));
}
