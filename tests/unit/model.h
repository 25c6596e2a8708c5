/* What an executor should do under QueuePolicy fifo, written to be plainly right: one array of
 * tasks, and a scan of it for every question. It shares no code with server/executor. */
#pragma once

#include "config/config.h"
#include "executor/task.h"

enum {
    MODEL_SLOTS = 32,
    MODEL_LANES = 4,
    ANY_LANE = -1,
};

struct model_task {
    enum task_state state; /* TASK_NEW: the slot is free */
    int lane;
    int64_t submitted_us;
    int64_t arrival, permitted; /* sequence numbers of its submission and of its permit */
    bool discarded;
};

struct model {
    struct executor_settings settings;
    int64_t now_us;
    int64_t threads; /* that lazy growth may use without an overflow */
    int64_t thread_limit;
    bool closed;
    struct model_task tasks[MODEL_SLOTS];
    int64_t turns[MODEL_LANES]; /* tickets; the lowest is served next */
    int64_t last_ticket;
};

int64_t model_count(const struct model *model, int lane, enum task_state state);
int64_t model_active(const struct model *model, int lane);
/* Whether MaxThreads, the reserve and the thread limit let the lane have one more. */
bool model_may_have_thread(const struct model *model, int lane);
bool model_past_queue_timeout(const struct model *model, const struct model_task *task);
bool model_may_offer(const struct model *model, const struct model_task *task);

/* Does all that the time and the settings call for. */
void model_settle(struct model *model);
void model_submit(struct model *model, int slot, int lane, int64_t submitted_us);
/* Whether a task started. */
bool model_take(struct model *model);
void model_complete(struct model *model, int slot);
void model_cancel(struct model *model, int slot);
void model_close(struct model *model);
void model_set_threads(struct model *model, int64_t threads);
void model_limit_threads(struct model *model, int64_t limit);
