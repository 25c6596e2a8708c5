/* Every call of an executor at once, on the real clock: chiefly work for ThreadSanitizer. The
 * threads only count what they see, and the test's own thread asserts at the end. */
#include "dice.h"
#include "pool.h"
#include "suite.h"
#include "walk.h"

#include <sched.h>
#include <unistd.h>

SUITE(.name = "stress");

enum {
    SUBMITTERS = 3,
    EACH = 6000,
    ALL = SUBMITTERS * EACH,
    BATCH = 4,
    WINDOW = 24, /* unfinished tasks, at which submitters pause so that many get to run */
    MOST_THREADS = 8,
    VARIANTS = 64,
};

static struct chore {
    struct task task;
    atomic_int runs, finishes, overdues;
} chores[SUBMITTERS][EACH];

static struct executor *executor;
static struct executor_settings variants[VARIANTS];
static atomic_int sent[SUBMITTERS], unfinished, running, outcomes[TASK_CANCELLED + 1];
static atomic_int over_the_cap, bad_reports, bad_visits;
static atomic_bool done;

/* ---- The tasks ---- */

static struct chore *chore_of(struct task *task) {
    return container_of(task, struct chore, task);
}

static void run(struct task *task) {
    over_the_cap += ++running > MOST_THREADS;
    chore_of(task)->runs++;
    if (task->lane_number == MODEL_LANES - 1)
        usleep(1200); /* past the shortest timeouts */
    else if (task->lane_number == 1)
        sched_yield();
    running--;
}

static void overdue(struct task *task) {
    chore_of(task)->overdues++;
}

static void finish(struct task *task) {
    chore_of(task)->finishes++;
    outcomes[task->state]++;
    unfinished--;
}

/* ---- The threads; each is given its number ---- */

static void *submit(void *argument) {
    int number = *(int *)argument;
    uint64_t dice = (uint64_t)number;
    while (sent[number] < EACH) {
        while (unfinished > WINDOW)
            usleep(50);
        struct list batch;
        list_init(&batch);
        unfinished += BATCH;
        for (int i = 0; i < BATCH; i++) {
            struct task *task = &chores[number][sent[number] + i].task;
            *task = (struct task){.run = run, .finish = finish, .overdue = overdue};
            task->lane_number = (size_t)dice_roll(&dice, 1 + dice_roll(&dice, MODEL_LANES));
            if (number == 0)
                executor_submit(executor, task);
            else
                list_append(&batch, &task->link);
        }
        executor_submit_batch(executor, &batch, number % 2);
        sent[number] += BATCH;
    }
    return NULL;
}

static void *cancel(void *argument) {
    for (uint64_t dice = (uint64_t)(*(int *)argument); !done; usleep(100)) {
        int from = dice_roll(&dice, SUBMITTERS), index = sent[from] - 1 - dice_roll(&dice, 8);
        if (index >= 0)
            executor_cancel(executor, &chores[from][index].task);
    }
    return NULL;
}

static void *tick(void *argument) {
    for (; !done; usleep(300))
        executor_tick(executor);
    return argument;
}

static void *reconfigure(void *argument) {
    for (int i = 0; !done; usleep(3000)) {
        executor_configure(executor, &variants[i++ % VARIANTS]);
        executor_tick(executor);
    }
    return argument;
}

static bool adds_up(const struct task_counts *tasks) {
    return tasks->submitted == tasks->completed + tasks->rejected + tasks->expired +
                                   tasks->cancelled + tasks->active + tasks->queued +
                                   tasks->offering;
}

static void visit(struct task *task, void *argument) {
    (void)argument;
    bad_visits += chore_of(task)->finishes != 0 || (task->state == TASK_RUNNING && !task->thread);
}

static void *read_reports(void *argument) {
    for (; !done; usleep(200)) {
        struct executor_stats stats = executor_stats(executor);
        struct lane_stats lane;
        bad_reports += !adds_up(&stats.tasks);
        over_the_cap += stats.largest > MOST_THREADS;
        for (size_t number = 0; executor_next_lane(executor, &number, &lane); number++)
            bad_reports +=
                !adds_up(&lane.tasks) || lane.timings.run_time.count != lane.tasks.completed;
        executor_visit(executor, visit, NULL);
    }
    return argument;
}

/* ---- The test ---- */

static void make_variants(void) {
    walk.dice = 1;
    for (int i = 0; i < VARIANTS; i++) {
        change_settings(&variants[i], 1);
        variants[i].queue_policy = roll(2) ? QUEUE_CODEL : QUEUE_FIFO;
        variants[i].run_timeout_ms = roll(2);
        variants[i].stuck_threshold_ms = roll(2);
        variants[i].stall_threshold_ms = roll(3);
        REQUIRE(variants[i].max_threads <= MOST_THREADS);
    }
}

TEST(every_task_ends_once_whatever_is_done_meanwhile) {
    void *(*roles[])(void *) = {submit, submit, submit,      cancel,
                                cancel, tick,   reconfigure, read_reports};
    pthread_t threads[array_length(roles)];
    static int numbers[array_length(roles)];
    make_variants();
    executor = executor_create("stress", &variants[0], MODEL_LANES, NULL);
    for (size_t i = 0; i < array_length(roles); i++) {
        numbers[i] = (int)i;
        REQUIRE(pthread_create(&threads[i], NULL, roles[i], &numbers[i]) == 0);
    }
    for (size_t i = 0; i < array_length(roles); i++) {
        done = i >= SUBMITTERS;
        pthread_join(threads[i], NULL);
    }
    AWAIT(unfinished, 0);
    struct executor_stats stats = executor_stats(executor);
    executor_destroy(executor);

    int wrong = 0, overdues = 0;
    for (int i = 0; i < ALL; i++) {
        const struct chore *chore = &chores[i / EACH][i % EACH];
        wrong += chore->finishes != 1 || chore->runs != (chore->task.state == TASK_COMPLETED) ||
                 chore->overdues != chore->task.timed_out;
        overdues += chore->overdues;
    }
    CHECK_INT(wrong, 0);
    CHECK_INT(over_the_cap, 0);
    CHECK_INT(bad_reports, 0);
    CHECK_INT(bad_visits, 0);
    CHECK_INT(stats.tasks.submitted, ALL);
    CHECK_INT(stats.tasks.completed, outcomes[TASK_COMPLETED]);
    CHECK_INT(stats.tasks.rejected, outcomes[TASK_REJECTED]);
    CHECK_INT(stats.tasks.expired, outcomes[TASK_EXPIRED]);
    CHECK_INT(stats.tasks.cancelled, outcomes[TASK_CANCELLED]);
    CHECK_INT(stats.timed_out, overdues);
    CHECK_INT(stats.stuck_now, 0);
}
