/* A pool of worker threads. By default it is eager: a task gets an idle thread, else a new thread,
 * else it is queued, else it is rejected. It knows tasks, not HTTP. Every function may be called
 * from any thread. */
#pragma once

#include "executor/admission.h"
#include "executor/histogram.h"

#include <pthread.h>

struct executor;

/* queue_wait counts a task when it starts, and run_time when it returns. */
struct timings {
    struct histogram queue_wait, run_time;
};

struct executor_stats {
    struct task_counts tasks;
    int64_t threads, largest;
    int64_t timed_out, stuck; /* totals since the start */
    int64_t stuck_now;
    bool stalled;
    int64_t run_sum_us; /* of the completed tasks */
};

struct lane_stats {
    const char *name;
    struct task_counts tasks;
    int64_t timed_out;
    struct timings timings;
};

struct lane_load {
    const char *name;
    int64_t active;
};

/* The system's functions, which unit tests replace. */
struct executor_system {
    int64_t (*now_us)(void);
    int (*create_thread)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    int (*yield)(void);
    int cpus; /* at least 1 */
};

/* Starts MinSpareThreads threads. Borrows `name`; `system` is NULL for the real one. Tasks' lane
 * numbers are below `lane_count`. A stack size of 0 means the C library's default. */
struct executor *executor_create(const char *name, const struct executor_settings *settings,
                                 size_t lane_count, const struct executor_system *system);

/* A small executor for the server's internal work. Its queue has no limit, so callers must bound
 * the number of tasks that they submit. */
struct executor *executor_create_internal(const char *name);

/* Waits for the tasks submitted so far, and for the threads. Submit nothing once this is called. */
void executor_destroy(struct executor *executor);

const char *executor_name(const struct executor *executor);

/* Applies at once, also to the tasks that wait or run. The threads' name, nice value and stack size
 * do not change. Call executor_tick afterwards. */
void executor_configure(struct executor *executor, const struct executor_settings *settings);
struct executor_settings executor_settings(struct executor *executor);

/* Makes workers call `around` instead of each task's `run`. Call it before the first submit. */
void executor_wrap(struct executor *executor, void (*around)(struct task *task, void *argument),
                   void *argument);

/* Admits or rejects the task. */
void executor_submit(struct executor *executor, struct task *task);

/* Submits each task of the list, which ends up empty, and wakes at most one worker. It is for a
 * submitter that could outrun the workers, such as a loop with thousands of ready sockets. While
 * admitted tasks are only waiting for their threads to get a CPU, the caller yields its CPU rather
 * than fill the queue or have tasks rejected. It yields for 5 ms at most, and never to wait for a
 * handler. With `yields_at_end` it also yields once at the end, in case a worker needs its CPU. */
void executor_submit_batch(struct executor *executor, struct list *tasks, bool yields_at_end);

/* Finishes the task as cancelled if it has not started. The task must stay valid during the
 * call. */
void executor_cancel(struct executor *executor, struct task *task);

/* Cancels each task that has not started and matches `is_wanted`, which runs under the lock. */
void executor_cancel_where(struct executor *executor, task_test *is_wanted);

/* When a running task will pass RunTimeout, or INT64_MAX. It takes no lock. */
int64_t executor_run_deadline_us(const struct executor *executor, const struct task *task);

/* For use after a crash. executor_close cancels every task that has not started, now and from now
 * on. executor_abandon finishes a running task whose thread will never return; the executor cannot
 * be destroyed after that. */
void executor_close(struct executor *executor);
void executor_abandon(struct executor *executor, struct task *task);

/* Applies the timeouts and thresholds, retires idle threads, and tries again after a thread failed
 * to start. Returns in how many milliseconds, from 1 to 250, it must be called again. */
int64_t executor_tick(struct executor *executor);

/* Calls `visit` for each running task, then each waiting one. The executor's lock is held, so the
 * task cannot finish meanwhile; be brief, and do not call the executor. */
typedef void task_visitor(struct task *task, void *argument);
void executor_visit(struct executor *executor, task_visitor *visit, void *argument);

/* Returns once each `visit` and `overdue` call that had begun has ended. */
void executor_fence(struct executor *executor);

/* Reading resets nothing. */
struct executor_stats executor_stats(struct executor *executor);
void executor_timings(struct executor *executor, struct timings *timings);
/* Reads the first lane from `*number` on that has ever had a task, and stores its number. Returns
 * false if there is none. */
bool executor_next_lane(struct executor *executor, size_t *number, struct lane_stats *stats);

/* Fills in up to `most` lanes, those with the most active tasks first. Returns how many. */
size_t executor_busiest_lanes(struct executor *executor, struct lane_load *busiest, size_t most);
