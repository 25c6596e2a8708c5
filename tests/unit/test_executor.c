/* The eager order, the counters, and how threads come and go. */
#include "base/scheduling.h"
#include "logged.h"
#include "pool.h"
#include "suite.h"

#include <limits.h>

SUITE(.name = "executor", .after_each = pool_close);

static void release_and_rest(struct job *jobs, int count) {
    jobs_release(jobs, count);
    pool_await_rest(0);
}

/* ---- Admission ---- */

TEST(eight_at_once_all_run_and_none_queues) {
    POOL(.min_spare_threads = 1, .max_threads = 10, .max_queue_size = 5, .max_idle_ms = 1000);
    pool_await_rest(0);
    struct job *jobs = hold(8);
    CHECK_COUNTS(.submitted = 8, .active = 8);
    CHECK_INT(pool_stats().threads, 8);
    release_and_rest(jobs, 8);
    CHECK_COUNTS(.submitted = 8, .completed = 8);
}

TEST(of_twenty_ten_run_five_wait_and_five_are_rejected) {
    POOL(.min_spare_threads = 1, .max_threads = 10, .max_queue_size = 5, .max_idle_ms = 1000);
    struct job *jobs = jobs_submit(20, HELD);
    CHECK_COUNTS(.submitted = 20, .active = 10, .queued = 5, .rejected = 5);
    CHECK_INT(jobs_ended(jobs + 15, 5, TASK_REJECTED), 5);
    AWAIT(jobs_started(jobs, 10), 10);
    CHECK_INT(jobs_started(jobs + 10, 10), 0);
    release_and_rest(jobs, 15);
    CHECK_COUNTS(.submitted = 20, .completed = 15, .rejected = 5);
    CHECK_INT(pool_stats().largest, 10);
    CHECK_INT(pool_threads_created, 10);
}

static void submit_batch(struct job *jobs, int count, bool gives_way) {
    struct list batch;
    list_init(&batch);
    for (int i = 0; i < count; i++)
        list_append(&batch, &jobs[i].task.link);
    executor_submit_batch(pool, &batch, gives_way);
    CHECK(list_empty(&batch));
}

static struct job *awaited;
static int threads_at_yield;

static void await_start(void) {
    for (int64_t give_up_ms = 0; !awaited->runs && keep_waiting(&give_up_ms);)
        continue;
    threads_at_yield = pool_threads_created;
}

TEST(a_submitter_that_yields_wakes_the_next_worker_when_it_is_back) {
    POOL(.max_threads = 10, .max_idle_ms = 1000);
    awaited = jobs_make(8, HELD);
    pool_on_yield = await_start;
    submit_batch(awaited, 8, true);
    CHECK_INT(threads_at_yield, 1);
    AWAIT(jobs_started(awaited, 8), 8);
    CHECK_INT(pool_threads_created, 8);
}

static void *submit_as_a_busy_loop(void *job) {
    scheduling_never_preempt();
    executor_submit(pool, &((struct job *)job)->task);
    return NULL;
}

TEST(a_worker_does_not_inherit_the_policy_of_a_busy_loop) {
    POOL(.max_threads = 1, .max_idle_ms = 1000);
    struct job *job = jobs_make(1, HELD);
    pthread_t loop;
    REQUIRE(pthread_create(&loop, NULL, submit_as_a_busy_loop, job) == 0);
    pthread_join(loop, NULL);
    AWAIT(job->runs, 1);
    CHECK_INT(sched_getscheduler(job->thread), sched_getscheduler(0));
}

TEST(a_batch_is_admitted_by_the_same_counts) {
    POOL(.min_spare_threads = 1, .max_threads = 10, .max_queue_size = 5, .max_idle_ms = 1000);
    struct job *jobs = jobs_make(20, HELD);
    submit_batch(jobs, 20, false);
    CHECK_COUNTS(.submitted = 20, .active = 10, .queued = 5, .rejected = 5);
    AWAIT(jobs_started(jobs, 10), 10);
}

TEST(without_a_queue_a_task_runs_or_is_rejected) {
    POOL(.max_threads = 2, .max_queue_size = 0, .max_idle_ms = 1000);
    struct job *jobs = jobs_submit(3, HELD);
    CHECK_COUNTS(.submitted = 3, .active = 2, .rejected = 1);
    jobs_release(jobs, 1);
    AWAIT(jobs[0].outcome, TASK_COMPLETED);
    hold(1);
    CHECK_COUNTS(.submitted = 4, .active = 2, .completed = 1, .rejected = 1);
}

TEST(the_queue_is_served_oldest_first_and_the_wait_is_timed) {
    POOL(.max_threads = 1, .max_queue_size = 3, .max_idle_ms = 1000);
    int64_t begun_us = pool_now_us;
    struct job *jobs = jobs_submit(4, HELD);
    for (int i = 0; i < 4; i++) {
        AWAIT(jobs[i].runs, 1);
        CHECK_INT(jobs_started(jobs, 4), i + 1);
        pool_advance(7);
        jobs_release(&jobs[i], 1);
        AWAIT(jobs[i].outcome, TASK_COMPLETED);
        CHECK_INT(jobs[i].task.started_us - begun_us, i * 7000);
        CHECK_INT(jobs[i].task.returned_us - jobs[i].task.started_us, 7000);
    }
}

static void submit_next(struct job *job) {
    executor_submit(pool, &job[1].task);
}

TEST(a_permit_is_given_up_before_finish) {
    POOL(.max_threads = 1, .max_queue_size = 0, .max_idle_ms = 1000);
    struct job *jobs = jobs_make(2, QUICK);
    jobs[0].then = submit_next;
    executor_submit(pool, &jobs[0].task);
    AWAIT(jobs[1].finishes, 1);
    CHECK_COUNTS(.submitted = 2, .completed = 2);
}

static void wait_again(struct job *job) {
    sem_wait(&job->release);
}

/* Like a response that takes long to write. */
static struct job *submit_slow_to_finish(void) {
    struct job *job = jobs_make(1, QUICK);
    job->then = wait_again;
    executor_submit(pool, &job->task);
    return job;
}

TEST(a_backlog_behind_threads_that_finish_wakes_one_for_each_cpu) {
    pool_cpus = 3;
    POOL(.max_threads = 100, .max_idle_ms = 1000);
    struct job *jobs[80];
    for (int i = 0; i < 80; i++) {
        jobs[i] = submit_slow_to_finish();
        /* The second comes for the 17th that waits, and the third for the 33rd. */
        int threads = i < 17 ? 1 : i < 34 ? 2 : 3;
        if (i == 0 || i == 17 || i == 34)
            AWAIT(jobs[threads - 1]->outcome, TASK_COMPLETED);
        CHECK_INT(pool_threads_created, threads);
    }
    for (int i = 0; i < 80; i++)
        jobs_release(jobs[i], 1);
}

TEST(a_backlog_uses_the_existing_threads_when_another_cannot_start) {
    pool_cpus = 3;
    pool_threads_allowed = 1;
    POOL(.max_threads = 100, .max_queue_size = 100, .max_idle_ms = 1000);
    struct job *first = submit_slow_to_finish();
    AWAIT(first->outcome, TASK_COMPLETED);
    struct job *jobs = jobs_submit(40, QUICK);
    CHECK_INT(pool_threads_allowed, -1); /* one start failed, and no other was tried */
    CHECK_COUNTS(.submitted = 41, .completed = 1, .active = 1, .queued = 39);
    jobs_release(first, 1);
    AWAIT(jobs_ended(jobs, 40, TASK_COMPLETED), 40);
}

TEST(only_a_waiting_task_is_cancelled_and_that_makes_room) {
    POOL(.max_threads = 1, .max_queue_size = 2, .max_idle_ms = 1000);
    struct job *jobs = jobs_submit(4, HELD);
    for (int i = 0; i < 2; i++) {
        AWAIT(jobs_started(jobs, 1), 1);
        executor_cancel(pool, &jobs[0].task);
        executor_cancel(pool, &jobs[1].task);
        executor_cancel(pool, &jobs[3].task);
    }
    CHECK_INT(jobs[1].outcome, TASK_CANCELLED);
    jobs_submit(1, QUICK);
    CHECK_COUNTS(.submitted = 5, .active = 1, .queued = 2, .cancelled = 1, .rejected = 1);
    release_and_rest(jobs, 3);
    executor_cancel(pool, &jobs[0].task);
    CHECK_COUNTS(.submitted = 5, .completed = 3, .cancelled = 1, .rejected = 1);
}

static void note_visit(struct task *task, void *argument) {
    struct task ***next = argument;
    *(*next)++ = task;
}

TEST(a_visit_meets_the_running_and_then_the_waiting) {
    POOL(.max_threads = 1, .max_queue_size = 2, .max_idle_ms = 1000);
    struct job *jobs = jobs_submit(4, HELD);
    struct task *visited[4] = {0}, **next = visited;
    AWAIT(jobs[0].runs, 1);
    executor_visit(pool, note_visit, (void *)&next);
    for (int i = 0; i < 4; i++)
        CHECK(visited[i] == (i < 3 ? &jobs[i].task : NULL));
}

TEST(destroying_waits_for_what_is_queued) {
    POOL(.max_threads = 2, .max_queue_size = 500, .max_idle_ms = 1000);
    struct job *held = hold(2), *queued = jobs_submit(500, QUICK);
    jobs_release(held, 2);
    executor_destroy(pool);
    pool = NULL;
    CHECK_INT(jobs_ended(queued, 500, TASK_COMPLETED), 500);
}

/* ---- Threads ---- */

TEST(the_minimum_is_started_ahead_and_never_leaves) {
    POOL(.min_spare_threads = 3, .max_threads = 10, .max_idle_ms = 1000);
    CHECK_INT(pool_threads_created, 3);
    pool_await_rest(0);
    pool_advance(60000);
    hold(3);
    CHECK_INT(pool_threads_created, 3);
}

TEST(a_thread_above_the_minimum_leaves_after_its_own_idle_time) {
    POOL(.min_spare_threads = 1, .max_threads = 10, .max_idle_ms = 1000);
    pool_await_rest(0);
    release_and_rest(hold(5), 5);
    pool_advance(500);
    release_and_rest(hold(2), 2);
    pool_advance(499);
    CHECK_INT(pool_stats().threads, 5);
    pool_advance(1);
    CHECK_INT(pool_stats().threads, 2);
    pool_advance(500);
    CHECK_INT(pool_stats().threads, 1);
    CHECK_INT(pool_stats().largest, 5);
    AWAIT(pool_threads_alive, 1);
}

TEST(a_busy_thread_never_leaves) {
    POOL(.max_threads = 10, .max_idle_ms = 1000);
    hold(3);
    pool_advance(60000);
    CHECK_INT(pool_stats().threads, 3);
}

TEST(the_warm_thread_is_reused) {
    POOL(.min_spare_threads = 4, .max_threads = 4, .max_idle_ms = 1000);
    pool_await_rest(0);
    struct job *first = jobs_submit(1, QUICK);
    for (int i = 0; i < 10; i++) {
        pool_await_rest(0);
        CHECK_INT(hold(1)->thread, first->thread);
        jobs_release(first + 1 + i, 1);
    }
}

TEST(with_no_idle_time_threads_leave_without_a_tick) {
    POOL(.min_spare_threads = 1, .max_threads = 10, .max_idle_ms = 0);
    jobs_release(hold(6), 6);
    AWAIT(pool_threads_alive, 1);
    CHECK_INT(pool_stats().threads, 1);
    hold(6);
}

/* ---- When a thread cannot start ---- */

/* Submits one job, for which no thread will start, and checks what is logged. */
static struct job *submit_to_no_thread(const char *expected_log) {
    pool_threads_allowed = 0;
    struct job *job = jobs_submit(1, HELD);
    CHECK_CONTAINS(logged(), expected_log);
    return job;
}

TEST(a_task_whose_thread_fails_queues_and_starts_on_a_later_tick) {
    POOL(.max_threads = 10, .max_queue_size = 2, .max_idle_ms = 1000);
    hold(2);
    struct job *waiting = submit_to_no_thread("\"unit\" cannot start a thread beyond its 2");
    jobs_submit(2, HELD);
    CHECK_COUNTS(.submitted = 5, .active = 2, .queued = 2, .rejected = 1);
    pool_advance(1000);
    CHECK_COUNTS(.submitted = 5, .active = 2, .queued = 2, .rejected = 1);
    CHECK_INT(pool_stats().threads, 2);
    CHECK_INT(pool_stats().largest, 2);

    pool_threads_allowed = INT_MAX;
    pool_advance(1000);
    AWAIT(jobs_started(waiting, 2), 2);
    hold(6);
    CHECK_COUNTS(.submitted = 11, .active = 10, .rejected = 1);
}

TEST(the_threads_that_did_start_serve_the_queue) {
    POOL(.max_threads = 10, .max_queue_size = 2, .max_idle_ms = 1000);
    struct job *running = hold(1), *waiting = submit_to_no_thread("beyond its 1");
    jobs_release(running, 1);
    AWAIT(waiting->runs, 1);
    CHECK_COUNTS(.submitted = 2, .active = 1, .completed = 1);
}

TEST(a_task_whose_thread_fails_is_rejected_if_there_is_no_queue) {
    POOL(.max_threads = 10, .max_queue_size = 0, .max_idle_ms = 1000);
    hold(1);
    CHECK_INT(submit_to_no_thread("beyond its 1")->outcome, TASK_REJECTED);
    CHECK_COUNTS(.submitted = 2, .active = 1, .rejected = 1);
}

TEST(with_no_thread_at_all_nothing_is_left_to_wait) {
    POOL(.max_threads = 10, .max_queue_size = 5, .max_idle_ms = 1000);
    CHECK_INT(submit_to_no_thread("beyond its 0")->outcome, TASK_REJECTED);
    CHECK_INT(jobs_submit(1, QUICK)->outcome, TASK_REJECTED);
    pool_threads_allowed = INT_MAX;
    pool_advance(1000);
    hold(10);
    CHECK_COUNTS(.submitted = 12, .active = 10, .rejected = 2);
}

/* ---- What other pools have got wrong ---- */

TEST(tasks_that_arrive_as_workers_retire_are_not_stranded) {
    POOL(.min_spare_threads = 1, .max_threads = 4, .max_queue_size = 20, .max_idle_ms = 20);
    hold(1);
    for (int i = 0; i < 300; i++) {
        if (i % 2) /* else the tick races with the worker on its way to rest */
            pool_await_rest(1);
        pool_advance(18 + i % 5);
        struct job *job = jobs_submit(1, QUICK);
        AWAIT(job->outcome, TASK_COMPLETED);
    }
    CHECK_COUNTS(.submitted = 301, .completed = 300, .active = 1);
    CHECK(pool_stats().largest <= 4);
    CHECK(pool_threads_created > 4);
}

TEST(a_trickle_does_not_keep_a_burst_of_threads_alive) {
    POOL(.min_spare_threads = 2, .max_threads = 100, .max_idle_ms = 1000);
    pool_await_rest(0);
    release_and_rest(hold(50), 50);
    for (int i = 0; i < 100; i++) {
        release_and_rest(hold(1), 1);
        pool_advance(10);
    }
    CHECK_INT(pool_stats().threads, 2);
    CHECK_INT(pool_stats().largest, 50);
    CHECK_COUNTS(.submitted = 150, .completed = 150);
    AWAIT(pool_threads_alive, 2);
}

TEST(as_many_senders_as_threads_are_never_rejected) {
    const int senders = 10, each = 300, all = senders * each;
    POOL(.min_spare_threads = 1, .max_threads = senders, .max_queue_size = 0, .max_idle_ms = 1000);
    struct job *jobs = jobs_make(all, QUICK);
    for (int i = 0; i < all; i++)
        jobs[i].then = (i + 1) % each ? submit_next : NULL;
    for (int i = 0; i < all; i += each)
        executor_submit(pool, &jobs[i].task);
    AWAIT(jobs_ended(jobs, all, TASK_NEW), 0);
    CHECK_COUNTS(.submitted = all, .completed = all);
    CHECK(pool_stats().largest <= senders);
}

TEST(a_cold_pool_takes_a_burst_of_its_whole_size) {
    POOL(.max_threads = 40, .max_queue_size = 1, .max_idle_ms = 1000);
    hold(40);
    CHECK_COUNTS(.submitted = 40, .active = 40);
    CHECK_INT(pool_stats().threads, 40);
}

TEST(the_counters_add_up_under_overload_and_cancellation) {
    const int rounds = 100, burst = 9, all = rounds * burst;
    POOL(.min_spare_threads = 1, .max_threads = 2, .max_queue_size = 4, .max_idle_ms = 1000);
    struct job *jobs = jobs_make(0, HELD);
    for (int round = 0; round < rounds; round++) {
        struct job *sent = jobs_submit(burst, HELD);
        executor_cancel(pool, &sent[5].task);
        /* The other cancellations race with the workers, as does the next round. */
        jobs_release(sent, burst);
        executor_cancel(pool, &sent[2].task);
        executor_cancel(pool, &sent[4].task);
        struct task_counts tasks = pool_stats().tasks;
        CHECK(tasks.active <= 2 && tasks.queued <= 4);
        AWAIT(jobs_ended(sent, 2, TASK_NEW), 0);
    }
    AWAIT(jobs_ended(jobs, all, TASK_NEW), 0);
    int cancelled = jobs_ended(jobs, all, TASK_CANCELLED);
    int rejected = jobs_ended(jobs, all, TASK_REJECTED);
    CHECK(cancelled > 0 && rejected >= 3 * rounds);
    CHECK_COUNTS(.submitted = all, .completed = jobs_started(jobs, all), .cancelled = cancelled,
                 .rejected = rejected);
}
