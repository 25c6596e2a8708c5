/* A pool of worker threads, by default eager: an idle thread, else a new one, else the queue, else
 * rejection. It knows tasks, not HTTP. Every function may be called from any thread. */
#pragma once

#include "executor/admission.h"
#include "executor/histogram.h"

#include <pthread.h>

struct executor;

/* Of the tasks that have started, and of those that have returned. */
struct timings {
    struct histogram queue_wait, run_time;
};

struct executor_stats {
    struct task_counts tasks;
    int64_t threads, largest;
    int64_t timed_out, stuck; /* so far */
    int64_t stuck_now;
    bool stalled;
    int64_t run_sum_us; /* of the completed */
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

/* What a test replaces. */
struct executor_system {
    int64_t (*now_us)(void);
    int (*create_thread)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    int (*yield)(void);
    int cpus; /* at least 1 */
};

/* Starts the minimum of threads. Borrows `name`; `system` is NULL for the real one. Tasks' lane
 * numbers are below `lane_count`. A stack size of 0 is the C library's. */
struct executor *executor_create(const char *name, const struct executor_settings *settings,
                                 size_t lane_count, const struct executor_system *system);

/* A few threads for the server's own chores. It never rejects, so its callers bound their tasks. */
struct executor *executor_create_own(const char *name);

/* Waits for the tasks submitted so far, and for the threads. No task may follow. */
void executor_destroy(struct executor *executor);

const char *executor_name(const struct executor *executor);

/* Applies at once, also to the tasks that wait or run. The threads' name, nice value and stack size
 * stay. Call executor_tick after it. */
void executor_configure(struct executor *executor, const struct executor_settings *settings);
struct executor_settings executor_settings(struct executor *executor);

/* Has `around` called in place of each task's `run`. Only before the first task. */
void executor_wrap(struct executor *executor, void (*around)(struct task *task, void *argument),
                   void *argument);

/* Admits or rejects the task. */
void executor_submit(struct executor *executor, struct task *task);

/* Submits each task of the list, which ends up empty, and summons at most one worker. It is for a
 * submitter that could outrun the workers, as a loop with thousands of ready sockets can. While
 * admitted tasks only wait for their threads to get a CPU, it yields rather than fill the queue or
 * be rejected: never to wait for a handler, and for 5 ms at most. If it `gives_way`, it also yields
 * once at the end, for a worker that may be waiting for its CPU. */
void executor_submit_batch(struct executor *executor, struct list *tasks, bool gives_way);

/* Finishes the task as cancelled if it has not started. The caller keeps it alive. */
void executor_cancel(struct executor *executor, struct task *task);

/* The same for each that passes the test, which is called under the executor's lock. */
void executor_cancel_where(struct executor *executor, task_test *is_wanted);

/* When a running task will pass RunTimeout, or INT64_MAX. It takes no lock. */
int64_t executor_run_deadline_us(const struct executor *executor, const struct task *task);

/* For after a crash. The first cancels every task that has not started, now and from now on. The
 * second finishes a running task whose thread will never return; the executor cannot be destroyed
 * after that. */
void executor_close(struct executor *executor);
void executor_abandon(struct executor *executor, struct task *task);

/* Applies the timeouts and thresholds, retires idle threads, and tries again after a thread failed
 * to start. Returns the most milliseconds until the next call, from 1 to 250. */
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
/* The first lane from `*number` on that has ever had a task; false if there is none. */
bool executor_next_lane(struct executor *executor, size_t *number, struct lane_stats *stats);

/* Fills in up to `most` of the lanes that hold the most threads, busiest first, and counts them. */
size_t executor_busiest_lanes(struct executor *executor, struct lane_load *busiest, size_t most);
