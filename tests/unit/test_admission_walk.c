/* Random steps through admission.h, with the rules checked after each. Under fifo every task must
 * also be in the model's state. The model does not predict CoDel, so there it only counts the
 * outcomes. */
#include "executor/admission.h"
#include "suite.h"
#include "walk.h"

SUITE(.name = "admission_walk");

enum {
    SEEDS = 400,
    STEPS = 500,
};

static struct model *const model = &walk.model;
static struct model before; /* the model before the current step */
static struct admission admission;
static struct lane lanes[MODEL_LANES];
static struct task tasks[MODEL_SLOTS];
static bool with_codel;
static int64_t due_us;

/* ---- The rules ---- */

static bool has_permit(enum task_state state) {
    return state == TASK_READY || state == TASK_RUNNING;
}

static void check_endings(void) {
    int endings[MODEL_SLOTS] = {0};
    list_each (link, &admission.ended) {
        endings[task_of(list_remove(link)) - tasks]++;
    }
    for (int slot = 0; slot < MODEL_SLOTS; slot++) {
        const struct model_task *task = &model->tasks[slot];
        EXPECT(endings[slot] == (task->state > TASK_COMPLETED));
        if (before.tasks[slot].state == TASK_RUNNING)
            EXPECT(task->state == TASK_RUNNING || task->state == TASK_COMPLETED);
        else if (task->state == TASK_RUNNING)
            EXPECT(!model_past_queue_timeout(model, task));
        if (task->state == TASK_EXPIRED && !model_past_queue_timeout(model, task))
            EXPECT(model->settings.queue_policy == QUEUE_CODEL &&
                   model->now_us - task->submitted_us > 2000 * model->settings.codel_target_ms);
    }
}

/* A count may be above a lowered cap, but then it must not grow. */
static void check_caps(void) {
    const struct executor_settings *settings = &model->settings;
    int64_t active = model_active(model, ANY_LANE), free = settings->max_threads - active;
    int64_t queued = model_count(model, ANY_LANE, TASK_QUEUED);
    int permitted = 0, lane = 0;
    for (int slot = 0; slot < MODEL_SLOTS; slot++) {
        if (has_permit(model->tasks[slot].state) && !has_permit(before.tasks[slot].state)) {
            permitted++;
            lane = model->tasks[slot].lane;
        }
    }
    EXPECT(queued <= settings->max_queue_size ||
           queued <= model_count(&before, ANY_LANE, TASK_QUEUED));
    if (permitted > 0)
        EXPECT(free >= 0 && active <= model->thread_limit);
    if (permitted == 1 && free < settings->reserved_threads)
        EXPECT(model_active(model, lane) <= free + 1);
}

static void check_no_needless_wait(void) {
    const struct executor_settings *settings = &model->settings;
    for (int lane = 0; lane < MODEL_LANES; lane++) {
        if (tasks_waiting(&lanes[lane].counts) > 0 && model_may_have_thread(model, lane))
            EXPECT(settings->growth == GROWTH_LAZY && lanes[lane].counts.offering == 0 &&
                   admission.counts.active >= settings->min_spare_threads &&
                   admission.counts.active > 0);
    }
    if (admission.counts.offering > 0 && model->thread_limit > 0)
        EXPECT(admission.counts.queued >= settings->max_queue_size);
}

static void check_step(void) {
    for (int slot = 0; slot < MODEL_SLOTS; slot++) {
        if (with_codel)
            model->tasks[slot].state = tasks[slot].state;
        EXPECT(tasks[slot].state == model->tasks[slot].state);
        if (!with_codel && tasks[slot].state == TASK_REJECTED)
            EXPECT(tasks[slot].discarded == model->tasks[slot].discarded);
    }
    EXPECT(matches_record(&admission.counts, ANY_LANE));
    for (int lane = 0; lane < MODEL_LANES; lane++)
        EXPECT(matches_record(&lanes[lane].counts, lane));
    EXPECT(admission.ready_count == model_count(model, ANY_LANE, TASK_READY));
    check_endings();
    check_caps();
    check_no_needless_wait();

    free_ended_slots();
    for (int slot = 0; slot < MODEL_SLOTS; slot++)
        if (model->tasks[slot].state == TASK_NEW)
            tasks[slot].state = TASK_NEW;
    before = *model;
}

/* ---- The steps ---- */

static void tick(void) {
    bool is_early = model->now_us < due_us;
    walk_step("tick, due at", due_us);
    due_us = admission_tick(&admission, model->now_us);
    model_settle(model);
    EXPECT(due_us > model->now_us);
    for (int slot = 0; slot < MODEL_SLOTS; slot++) {
        enum task_state state = tasks[slot].state;
        EXPECT(!is_early || state == before.tasks[slot].state);
        if (state == TASK_QUEUED || state == TASK_OFFERING)
            EXPECT(!model_past_queue_timeout(model, &model->tasks[slot]));
        if (state == TASK_OFFERING)
            EXPECT(model_may_offer(model, &model->tasks[slot]));
    }
    check_step();
}

/* Often moves the clock to just before the due time, where a tick must find nothing to do. */
static void pass_time(void) {
    int64_t step_us = roll(3) ? 1000 * roll(4) : roll(9000), left_us = due_us - model->now_us;
    if (left_us > 0 && left_us < 25000 && roll(3) == 0)
        step_us = left_us - roll(2);
    walk_step("pass", step_us);
    model->now_us += step_us;
    if (roll(4))
        tick();
}

static void submit(void) {
    int slot = random_slot(TASK_NEW), lane = random_lane();
    if (slot < 0)
        return;
    /* Loops read the clock before they take the lock, so submitted_us comes out of order. */
    int64_t age_us = roll(10) ? 0 : roll(2000);
    due_us = age_us ? 0 : due_us;
    walk_step("submit to lane", lane);
    tasks[slot] = (struct task){.lane = &lanes[lane], .submitted_us = model->now_us - age_us};
    admission_offer(&admission, &tasks[slot], model->now_us);
    model_submit(model, slot, lane, model->now_us - age_us);
    check_step();
}

static void take(void) {
    walk_step("take, of", admission.ready_count);
    struct task *task = admission_take(&admission, model->now_us);
    model_take(model);
    EXPECT(task ? task->state == TASK_RUNNING : admission.ready_count == 0);
    check_step();
}

static void complete(void) {
    int slot = random_slot(TASK_RUNNING);
    if (slot < 0)
        return;
    walk_step("complete slot", slot);
    admission_complete(&admission, &tasks[slot], model->now_us);
    model_complete(model, slot);
    check_step();
}

static void cancel(void) {
    int slot = roll(MODEL_SLOTS);
    walk_step("cancel slot", slot);
    admission_cancel(&admission, &tasks[slot], model->now_us);
    model_cancel(model, slot);
    check_step();
}

static void limit_threads(int64_t limit) {
    walk_step("limit threads to", limit);
    admission_limit_threads(&admission, limit, model->now_us);
    model_limit_threads(model, limit);
    due_us = 0;
    check_step();
}

static void configure(void) {
    int64_t threads = model_count(model, ANY_LANE, TASK_RUNNING) + roll(3);
    walk_step("configure, with threads", threads);
    change_settings(&model->settings, 4);
    model->settings.queue_policy = with_codel && roll(5) ? QUEUE_CODEL : QUEUE_FIFO;
    admission_configure(&admission, &model->settings, threads, model->now_us);
    model_set_threads(model, threads);
    model_settle(model);
    due_us = 0;
    check_step();
}

static void random_step(int load) {
    int choice = roll(60 + load);
    if (choice < 18)
        take();
    else if (choice < 34)
        complete();
    else if (choice < 52)
        pass_time();
    else if (choice < 57)
        cancel();
    else if (choice < 58)
        configure();
    else if (choice < 60)
        limit_threads(roll(4) ? INT64_MAX : model_count(model, ANY_LANE, TASK_RUNNING) + roll(2));
    else
        submit();
}

static void run_seed(void) {
    model->settings.queue_policy = with_codel ? QUEUE_CODEL : QUEUE_FIFO;
    admission_init(&admission, &model->settings);
    for (int lane = 0; lane < MODEL_LANES; lane++)
        lane_init(&lanes[lane]);
    for (int slot = 0; slot < MODEL_SLOTS; slot++)
        tasks[slot] = (struct task){0};
    before = *model;
    due_us = 0;
    for (int load = 40; walk.step < STEPS; load = roll(50) ? load : 30 * roll(3))
        random_step(load);

    if (roll(2)) {
        walk_step("close", 0);
        admission_close(&admission);
        model_close(model);
        check_step();
        submit();
    }
    limit_threads(INT64_MAX);
    for (int i = 0; i < MODEL_SLOTS && admission.counts.active > 0; i++) {
        take();
        complete();
    }
    EXPECT(model_count(model, ANY_LANE, TASK_NEW) == MODEL_SLOTS);
    CHECK(admission.counts.submitted > 0);
}

TEST(under_fifo_every_task_goes_as_the_model_says) {
    with_codel = false;
    walk_seeds(SEEDS, run_seed);
}

TEST(under_codel_the_rules_hold) {
    with_codel = true;
    walk_seeds(SEEDS, run_seed);
}
