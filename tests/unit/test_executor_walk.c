/* Random steps through executor.h, with real threads and the test's clock. After each, the pool
 * must come to rest in the model's state, with every admitted task really running. */
#include "pool.h"
#include "suite.h"
#include "walk.h"

SUITE(.name = "executor_walk", .after_each = pool_close);

enum {
    SEEDS = 40,
    STEPS = 300,
};

static struct model *const model = &walk.model;
static struct job *jobs[MODEL_SLOTS];

static void note_state(struct task *task, void *argument) {
    enum task_state *states = argument;
    struct job *job = container_of(task, struct job, task);
    for (int slot = 0; slot < MODEL_SLOTS; slot++)
        if (jobs[slot] == job)
            states[slot] = task->state == TASK_RUNNING && !job->runs ? TASK_READY : task->state;
}

static bool is_as_modelled(void) {
    enum task_state states[MODEL_SLOTS];
    for (int slot = 0; slot < MODEL_SLOTS; slot++)
        states[slot] = jobs[slot] ? jobs[slot]->outcome : TASK_NEW;
    executor_visit(pool, note_state, states);
    for (int slot = 0; slot < MODEL_SLOTS; slot++)
        if (states[slot] != model->tasks[slot].state)
            return false;
    return true;
}

static void check_step(void) {
    while (model_take(model))
        continue;
    for (int64_t give_up_ms = 0; !is_as_modelled();)
        EXPECT(keep_waiting(&give_up_ms));
    int64_t active = model_active(model, ANY_LANE);
    pool_await_rest((int)active);

    struct executor_stats stats = executor_stats(pool);
    struct lane_stats lane;
    EXPECT(matches_record(&stats.tasks, ANY_LANE));
    for (size_t number = 0; executor_next_lane(pool, &number, &lane); number++)
        EXPECT(matches_record(&lane.tasks, (int)number));
    EXPECT(stats.threads >= active && stats.largest >= stats.threads);
    EXPECT(stats.threads <= model->settings.max_threads || stats.threads == active);
    for (int64_t give_up_ms = 0; pool_threads_alive != stats.threads;)
        EXPECT(keep_waiting(&give_up_ms));

    /* This shows that a task waits in the model only if no real thread is idle. */
    model_set_threads(model, stats.threads);
    free_ended_slots();
    for (int slot = 0; slot < MODEL_SLOTS; slot++)
        if (model->tasks[slot].state == TASK_NEW)
            jobs[slot] = NULL;
}

static void tick(int64_t ms) {
    walk_step("tick after ms", ms);
    pool_advance(ms);
    model->now_us = pool_now_us;
    model_settle(model);
    check_step();
    EXPECT(executor_stats(pool).threads >= model->settings.min_spare_threads);
}

static void submit(void) {
    int slot = random_slot(TASK_NEW), lane = random_lane();
    if (slot < 0)
        return;
    walk_step("submit to lane", lane);
    jobs[slot] = jobs_submit_to((size_t)lane, 1, HELD);
    model_submit(model, slot, lane, model->now_us);
    check_step();
}

static void complete(void) {
    int slot = random_slot(TASK_RUNNING);
    if (slot < 0)
        return;
    walk_step("complete slot", slot);
    jobs_release(jobs[slot], 1);
    model_complete(model, slot);
    check_step();
}

static void cancel(void) {
    int slot = roll(MODEL_SLOTS);
    if (!jobs[slot])
        return;
    walk_step("cancel slot", slot);
    executor_cancel(pool, &jobs[slot]->task);
    model_cancel(model, slot);
    check_step();
}

static void configure(void) {
    int64_t threads = executor_stats(pool).threads;
    walk_step("configure, with threads", threads);
    change_settings(&model->settings, 4);
    executor_configure(pool, &model->settings);
    model_set_threads(model, threads);
    model_settle(model);
    check_step();
    tick(0);
}

static void run_seed(void) {
    pool_now_us = model->now_us;
    pool_open(model->settings);
    for (int slot = 0; slot < MODEL_SLOTS; slot++)
        jobs[slot] = NULL;
    check_step();
    for (int load = 40; walk.step < STEPS; load = roll(40) ? load : 5 + 25 * roll(3)) {
        int choice = roll(50 + load);
        if (choice < 22)
            complete();
        else if (choice < 38)
            tick(roll(6));
        else if (choice < 47)
            cancel();
        else if (choice < 50)
            configure();
        else
            submit();
    }
    pool_close();
}

TEST(with_real_threads_every_task_goes_as_the_model_says) {
    walk_seeds(SEEDS, run_seed);
}
