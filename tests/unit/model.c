/* The rules of the executor's directives, one small function each. */
#include "model.h"

/* ---- Questions ---- */

static bool is_in(const struct model_task *task, int lane, enum task_state state) {
    return task->state == state && (lane == ANY_LANE || task->lane == lane);
}

int64_t model_count(const struct model *model, int lane, enum task_state state) {
    int64_t count = 0;
    for (int slot = 0; slot < MODEL_SLOTS; slot++)
        count += is_in(&model->tasks[slot], lane, state);
    return count;
}

int64_t model_active(const struct model *model, int lane) {
    return model_count(model, lane, TASK_READY) + model_count(model, lane, TASK_RUNNING);
}

static int64_t waiting(const struct model *model, int lane) {
    return model_count(model, lane, TASK_QUEUED) + model_count(model, lane, TASK_OFFERING);
}

enum end {
    FIRST,
    LAST
};

static bool comes_before(const struct model_task *a, const struct model_task *b) {
    if (a->state == TASK_READY)
        return a->permitted < b->permitted;
    return a->submitted_us != b->submitted_us ? a->submitted_us < b->submitted_us
                                              : a->arrival < b->arrival;
}

static struct model_task *find(struct model *model, enum end end, int lane, enum task_state state) {
    struct model_task *found = NULL;
    for (struct model_task *task = model->tasks; task < model->tasks + MODEL_SLOTS; task++)
        if (is_in(task, lane, state) && (!found || comes_before(task, found) == (end == FIRST)))
            found = task;
    return found;
}

bool model_may_have_thread(const struct model *model, int lane) {
    int64_t active = model_active(model, ANY_LANE), free = model->settings.max_threads - active;
    if (free < 1 || active >= model->thread_limit)
        return false;
    bool only_reserve_is_left = free <= model->settings.reserved_threads;
    return !only_reserve_is_left || model_active(model, lane) < free;
}

static bool queue_is_full(const struct model *model) {
    return model->thread_limit == 0 ||
           model_count(model, ANY_LANE, TASK_QUEUED) >= model->settings.max_queue_size;
}

static bool may_start(const struct model *model, int lane, bool wants_room) {
    if (!model_may_have_thread(model, lane))
        return false;
    return model->settings.growth == GROWTH_EAGER ||
           model_active(model, ANY_LANE) < model->threads || (wants_room && queue_is_full(model));
}

bool model_past_queue_timeout(const struct model *model, const struct model_task *task) {
    return model->settings.queue_timeout_ms > 0 &&
           model->now_us - task->submitted_us >= model->settings.queue_timeout_ms * 1000;
}

bool model_may_offer(const struct model *model, const struct model_task *task) {
    return model->settings.reject_policy == REJECT_CALLER_RUNS ||
           model->now_us - task->submitted_us < model->settings.offer_timeout_ms * 1000;
}

/* ---- Moves ---- */

static void make_wait(struct model *model, struct model_task *task, enum task_state state) {
    if (waiting(model, task->lane) == 0)
        model->turns[task->lane] = ++model->last_ticket;
    task->state = state;
}

static void give_permit(struct model *model, struct model_task *task) {
    task->state = TASK_READY;
    task->permitted = ++model->last_ticket;
    if (model_active(model, ANY_LANE) > model->threads)
        model->threads = model_active(model, ANY_LANE);
}

static void refuse(const struct model *model, struct model_task *task) {
    task->state = TASK_REJECTED;
    task->discarded = model->settings.reject_policy == REJECT_DISCARD;
}

static void apply_policy(struct model *model, struct model_task *task) {
    struct model_task *oldest = find(model, FIRST, ANY_LANE, TASK_QUEUED);
    if (model->settings.reject_policy == REJECT_DISCARD_OLDEST && oldest) {
        refuse(model, oldest);
        make_wait(model, task, TASK_QUEUED);
    } else {
        refuse(model, task);
    }
}

static void push_out(struct model *model, struct model_task *task) {
    if (model_may_offer(model, task))
        task->state = TASK_OFFERING;
    else
        refuse(model, task);
}

static bool fill_room(struct model *model) {
    struct model_task *task = find(model, FIRST, ANY_LANE, TASK_OFFERING);
    if (!task || queue_is_full(model))
        return false;
    task->state = TASK_QUEUED;
    return true;
}

static bool serve_a_lane(struct model *model) {
    int next = ANY_LANE;
    for (int lane = 0; lane < MODEL_LANES; lane++)
        if (waiting(model, lane) > 0 &&
            may_start(model, lane, model_count(model, lane, TASK_OFFERING) > 0) &&
            (next == ANY_LANE || model->turns[lane] < model->turns[next]))
            next = lane;
    if (next == ANY_LANE)
        return false;
    struct model_task *task = find(model, FIRST, next, TASK_QUEUED);
    give_permit(model, task ? task : find(model, FIRST, next, TASK_OFFERING));
    model->turns[next] = ++model->last_ticket;
    return true;
}

static bool end_an_offer(struct model *model) {
    struct model_task *task = find(model, FIRST, ANY_LANE, TASK_OFFERING);
    if (!task || model_may_offer(model, task))
        return false;
    apply_policy(model, task);
    return true;
}

void model_settle(struct model *model) {
    for (struct model_task *task = model->tasks; task < model->tasks + MODEL_SLOTS; task++)
        if ((task->state == TASK_QUEUED || task->state == TASK_OFFERING) &&
            model_past_queue_timeout(model, task))
            task->state = TASK_EXPIRED;
    while (fill_room(model) || serve_a_lane(model) || end_an_offer(model))
        continue;
}

/* Of lanes that are equally long, the one whose turn is nearest loses a task. */
static bool displace(struct model *model, int newcomer) {
    int longest = 0;
    for (int lane = 1; lane < MODEL_LANES; lane++) {
        int64_t lead =
            model_count(model, lane, TASK_QUEUED) - model_count(model, longest, TASK_QUEUED);
        if (lead > 0 || (lead == 0 && model->turns[lane] < model->turns[longest]))
            longest = lane;
    }
    if (model_count(model, longest, TASK_QUEUED) < waiting(model, newcomer) + 2)
        return false;
    struct model_task *newest = find(model, LAST, longest, TASK_QUEUED);
    if (model->settings.reject_policy == REJECT_DISCARD_OLDEST && !model_may_offer(model, newest))
        refuse(model, find(model, FIRST, longest, TASK_QUEUED));
    else
        push_out(model, newest);
    return true;
}

/* ---- Events ---- */

void model_submit(struct model *model, int slot, int lane, int64_t submitted_us) {
    struct model_task *task = &model->tasks[slot];
    model_settle(model);
    *task = (struct model_task){
        .lane = lane, .submitted_us = submitted_us, .arrival = ++model->last_ticket};
    if (model->closed)
        task->state = TASK_CANCELLED;
    else if (may_start(model, lane, true))
        give_permit(model, task);
    else if (!queue_is_full(model) || displace(model, lane))
        make_wait(model, task, TASK_QUEUED);
    else if (model_may_offer(model, task))
        make_wait(model, task, TASK_OFFERING);
    else
        apply_policy(model, task);
    model_settle(model);
}

bool model_take(struct model *model) {
    for (struct model_task *task; (task = find(model, FIRST, ANY_LANE, TASK_READY));) {
        if (!model_past_queue_timeout(model, task)) {
            task->state = TASK_RUNNING;
            return true;
        }
        task->state = TASK_EXPIRED;
        model_settle(model);
    }
    return false;
}

void model_complete(struct model *model, int slot) {
    model->tasks[slot].state = TASK_COMPLETED;
    model_settle(model);
}

static bool is_yet_to_start(const struct model_task *task) {
    return task->state == TASK_OFFERING || task->state == TASK_QUEUED || task->state == TASK_READY;
}

void model_cancel(struct model *model, int slot) {
    if (!is_yet_to_start(&model->tasks[slot]))
        return;
    model->tasks[slot].state = TASK_CANCELLED;
    model_settle(model);
}

void model_close(struct model *model) {
    model->closed = true;
    for (int slot = 0; slot < MODEL_SLOTS; slot++)
        if (is_yet_to_start(&model->tasks[slot]))
            model->tasks[slot].state = TASK_CANCELLED;
}

/* A READY task has a thread on its way, which counts too. */
void model_set_threads(struct model *model, int64_t threads) {
    int64_t floors[] = {1, model->settings.min_spare_threads, model_active(model, ANY_LANE)};
    model->threads = threads;
    for (size_t i = 0; i < array_length(floors); i++)
        if (model->threads < floors[i])
            model->threads = floors[i];
}

void model_limit_threads(struct model *model, int64_t limit) {
    struct model_task *task;
    model->thread_limit = limit;
    while (model_active(model, ANY_LANE) > limit &&
           (task = find(model, LAST, ANY_LANE, TASK_READY))) {
        bool was_full = queue_is_full(model);
        make_wait(model, task, TASK_QUEUED);
        if (was_full)
            push_out(model, find(model, LAST, ANY_LANE, TASK_QUEUED));
    }
    while (limit == 0 && (task = find(model, LAST, ANY_LANE, TASK_QUEUED)))
        push_out(model, task);
    model_settle(model);
}
