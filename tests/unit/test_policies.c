/* An example of each rule on who runs, who waits and who is turned away. */
#include "logged.h"
#include "pool.h"
#include "suite.h"

SUITE(.name = "policies", .after_each = pool_close);

/* ---- Growth ---- */

TEST(lazy_growth_fills_the_queue_and_then_gives_the_newcomer_a_thread) {
    POOL(.growth = GROWTH_LAZY, .min_spare_threads = 2, .max_threads = 4, .max_queue_size = 3);
    hold(2);
    struct job *queued = jobs_submit(3, HELD);
    CHECK_COUNTS(.submitted = 5, .active = 2, .queued = 3);
    CHECK_INT(pool_stats().threads, 2);
    hold(2);
    CHECK_INT(jobs_started(queued, 3), 0);
    CHECK_INT(jobs_submit(1, HELD)->outcome, TASK_REJECTED);
}

TEST(lazy_growth_without_a_minimum_still_starts_one_thread) {
    POOL(.growth = GROWTH_LAZY, .max_threads = 4, .max_queue_size = 3);
    hold(1);
    jobs_submit(1, HELD);
    CHECK_COUNTS(.submitted = 2, .active = 1, .queued = 1);
}

TEST(lazy_growth_uses_its_idle_threads_and_is_lazy_again_once_they_leave) {
    POOL(.growth = GROWTH_LAZY, .min_spare_threads = 1, .max_threads = 3, .max_queue_size = 1,
         .max_idle_ms = 1000);
    pool_await_rest(0);
    struct job *jobs = jobs_submit(4, HELD);
    AWAIT(jobs_started(jobs, 4), 3);
    jobs_release(jobs, 4);
    pool_await_rest(0);
    jobs_release(hold(3), 3);
    pool_await_rest(0);
    pool_advance(1000);
    jobs_submit(2, HELD);
    CHECK_COUNTS(.submitted = 9, .completed = 7, .active = 1, .queued = 1);
}

TEST(lazy_growth_notices_threads_that_leave_without_a_tick) {
    POOL(.growth = GROWTH_LAZY, .min_spare_threads = 1, .max_threads = 3, .max_queue_size = 1);
    struct job *jobs = jobs_submit(4, HELD);
    AWAIT(jobs_started(jobs, 4), 3);
    jobs_release(jobs, 4);
    AWAIT(pool_threads_alive, 1);
    pool_await_rest(0);
    jobs_submit(2, HELD);
    CHECK_COUNTS(.submitted = 6, .completed = 4, .active = 1, .queued = 1);
}

/* Runs on a searching worker, so no other thread is woken for the tasks that it submits. */
static void submit_and_cancel_four(struct job *job) {
    for (int i = 1; i <= 4; i++)
        executor_submit(pool, &job[i].task);
    for (int i = 1; i <= 4; i++)
        executor_cancel(pool, &job[i].task);
}

TEST(lazy_growth_forgets_an_overflow_that_needed_no_thread) {
    POOL(.growth = GROWTH_LAZY, .min_spare_threads = 1, .max_threads = 3, .max_queue_size = 1);
    struct job *jobs = jobs_make(5, QUICK);
    jobs->then = submit_and_cancel_four;
    executor_submit(pool, &jobs->task);
    AWAIT(jobs_ended(jobs, 5, TASK_CANCELLED), 4);
    pool_await_rest(0);
    pool_advance(1);
    jobs_submit(2, HELD);
    CHECK_COUNTS(.submitted = 7, .completed = 1, .cancelled = 4, .active = 1, .queued = 1);
}

/* ---- Lanes ---- */

TEST(a_flood_holds_196_of_200_threads_and_other_routes_still_run) {
    POOL(.max_threads = 200, .reserved_threads = 4, .max_queue_size = 1000);
    struct job *flood = jobs_submit(400, HELD);
    CHECK_COUNTS(.submitted = 400, .active = 196, .queued = 204);
    AWAIT(jobs_started(flood, 400), 196);
    struct job *fast = jobs_submit_to(1, 20, QUICK);
    AWAIT(jobs_ended(fast, 20, TASK_COMPLETED), 20);

    /* Nor does a second flood get all of the reserve. */
    jobs_submit_to(1, 10, HELD);
    CHECK_INT(pool_stats().tasks.active, 198);
    fast = jobs_submit_to(2, 1, QUICK);
    AWAIT(fast->outcome, TASK_COMPLETED);
}

TEST(lanes_are_served_in_turn) {
    POOL(.max_threads = 1, .max_queue_size = 10);
    struct job *first = hold(1), *a = jobs_submit_to(0, 3, HELD), *b = jobs_submit_to(1, 2, HELD),
               *c = jobs_submit_to(2, 1, HELD);
    struct job *order[] = {first, a, b, c, a + 1, b + 1, a + 2};
    for (size_t i = 0; i < array_length(order); i++) {
        AWAIT(order[i]->runs, 1);
        jobs_release(order[i], 1);
    }
}

TEST(a_short_lane_displaces_the_newest_of_the_longest_until_they_are_even) {
    POOL(.max_threads = 1, .max_queue_size = 5);
    hold(1);
    struct job *flood = jobs_submit(5, HELD), *other = jobs_submit_to(1, 3, HELD);
    CHECK_INT(jobs_ended(flood + 3, 2, TASK_REJECTED), 2);
    CHECK_INT(other[2].outcome, TASK_REJECTED);
    CHECK_COUNTS(.submitted = 9, .active = 1, .queued = 5, .rejected = 3);
}

TEST(a_displaced_task_offers_for_the_rest_of_its_timeout) {
    POOL(.max_threads = 1, .max_queue_size = 2, .offer_timeout_ms = 100);
    hold(1);
    struct job *flood = jobs_submit(2, HELD);
    pool_advance(70);
    CHECK_INT(executor_tick(pool), 30);
    jobs_submit_to(1, 1, HELD);
    CHECK_COUNTS(.submitted = 4, .active = 1, .queued = 2, .offering = 1);
    pool_advance(30);
    CHECK_INT(flood[1].outcome, TASK_REJECTED);
}

/* ---- A full queue ---- */

/* One runs, two are queued, and the last overflows. */
static struct job *overflow(enum reject_policy policy, int64_t offer_timeout_ms) {
    POOL(.max_threads = 1, .max_queue_size = 2, .reject_policy = policy,
         .offer_timeout_ms = offer_timeout_ms);
    struct job *jobs = hold(1);
    jobs_submit(3, HELD);
    return jobs;
}

TEST(abort_rejects_the_newcomer_and_says_so) {
    struct job *jobs = overflow(REJECT_ABORT, 0);
    CHECK_INT(jobs[3].outcome, TASK_REJECTED);
    CHECK(!jobs[3].task.discarded);
    CHECK_CONTAINS(logged(),
                   "\"unit\" is full, with 1 running (MaxThreads, less any reserve) and 2 waiting");
}

TEST(discard_marks_the_newcomer_for_closing) {
    struct job *jobs = overflow(REJECT_DISCARD, 0);
    CHECK_INT(jobs[3].outcome, TASK_REJECTED);
    CHECK(jobs[3].task.discarded);
}

TEST(discard_oldest_rejects_the_oldest_waiter) {
    struct job *jobs = overflow(REJECT_DISCARD_OLDEST, 0);
    CHECK_INT(jobs[1].outcome, TASK_REJECTED);
    CHECK(!jobs[1].task.discarded);
    CHECK_COUNTS(.submitted = 4, .active = 1, .queued = 2, .rejected = 1);
}

TEST(caller_runs_waits_without_limit_and_never_runs_on_the_caller) {
    struct job *jobs = overflow(REJECT_CALLER_RUNS, 10);
    pool_advance(3600000);
    CHECK_COUNTS(.submitted = 4, .active = 1, .queued = 2, .offering = 1);
    jobs_release(jobs, 4);
    AWAIT(jobs[3].outcome, TASK_COMPLETED);
    CHECK_INT(jobs[3].thread, jobs[0].thread);
}

TEST(an_offer_takes_room_that_comes_in_time_and_else_is_rejected) {
    struct job *jobs = overflow(REJECT_ABORT, 100), *late = jobs_submit(1, HELD);
    pool_advance(99);
    CHECK_COUNTS(.submitted = 5, .active = 1, .queued = 2, .offering = 2);
    jobs_release(jobs, 1);
    AWAIT(jobs[1].runs, 1);
    pool_advance(1);
    CHECK_INT(late->outcome, TASK_REJECTED);
    CHECK_COUNTS(.submitted = 5, .completed = 1, .active = 1, .queued = 2, .rejected = 1);
}

/* ---- QueueTimeout ---- */

TEST(the_queue_timeout_ends_the_queued_and_the_offering) {
    POOL(.max_threads = 1, .max_queue_size = 1, .reject_policy = REJECT_CALLER_RUNS,
         .queue_timeout_ms = 100);
    hold(1);
    jobs_submit(2, HELD);
    pool_advance(99);
    CHECK_COUNTS(.submitted = 3, .active = 1, .queued = 1, .offering = 1);
    CHECK_INT(executor_tick(pool), 1);
    pool_advance(1);
    CHECK_COUNTS(.submitted = 3, .active = 1, .expired = 2);
}

TEST(a_task_past_its_timeout_never_runs_even_without_a_tick) {
    POOL(.max_threads = 1, .max_queue_size = 1, .queue_timeout_ms = 100);
    struct job *running = hold(1), *waiting = jobs_submit(1, QUICK);
    pool_now_us += 100000;
    jobs_release(running, 1);
    AWAIT(waiting->outcome, TASK_EXPIRED);
}

/* ---- Live changes ---- */

#define SET(name, value)                                                                           \
    do {                                                                                           \
        struct executor_settings settings = executor_settings(pool);                               \
        settings.name = (value);                                                                   \
        executor_configure(pool, &settings);                                                       \
        executor_tick(pool);                                                                       \
    } while (0)

TEST(raised_limits_apply_to_those_already_waiting) {
    struct job *jobs = overflow(REJECT_CALLER_RUNS, 0);
    SET(max_queue_size, 3);
    CHECK_COUNTS(.submitted = 4, .active = 1, .queued = 3);
    SET(max_threads, 8);
    AWAIT(jobs_started(jobs, 4), 4);
    SET(min_spare_threads, 6);
    CHECK_INT(pool_stats().threads, 6);
}

TEST(lowered_limits_evict_no_task) {
    POOL(.max_threads = 4, .max_queue_size = 4, .max_idle_ms = 1000);
    struct job *running = hold(4), *queued = jobs_submit(4, HELD);
    SET(max_threads, 1);
    SET(max_queue_size, 1);
    CHECK_INT(jobs_submit(1, HELD)->outcome, TASK_REJECTED);
    jobs_release(running, 4);
    AWAIT(queued->runs, 1);
    AWAIT(pool_threads_alive, 1);
    CHECK_COUNTS(.submitted = 9, .completed = 4, .active = 1, .queued = 3, .rejected = 1);
}

TEST(a_new_timeout_applies_to_those_already_waiting) {
    overflow(REJECT_CALLER_RUNS, 0);
    pool_advance(500);
    SET(queue_timeout_ms, 500);
    CHECK_COUNTS(.submitted = 4, .active = 1, .expired = 3);
}

/* ---- The end ---- */

TEST(closing_cancels_all_that_has_not_started_and_lets_the_rest_finish) {
    struct job *jobs = overflow(REJECT_CALLER_RUNS, 0);
    executor_close(pool);
    CHECK_INT(jobs_ended(jobs + 1, 3, TASK_CANCELLED), 3);
    jobs_release(jobs, 1);
    AWAIT(jobs[0].outcome, TASK_COMPLETED);
    CHECK_INT(jobs_submit(1, QUICK)->outcome, TASK_CANCELLED);
}

TEST(destroying_finishes_an_offer_that_no_thread_could_serve) {
    POOL(.max_threads = 1, .reject_policy = REJECT_CALLER_RUNS);
    pool_threads_allowed = 0;
    struct job *job = jobs_submit(1, QUICK);
    CHECK_COUNTS(.submitted = 1, .offering = 1);
    executor_destroy(pool);
    pool = NULL;
    CHECK_INT(job->outcome, TASK_CANCELLED);
}
