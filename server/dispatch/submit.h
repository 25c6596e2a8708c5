/* Makes a call a task of its executor. Only the dispatcher may call these. */
#pragma once

#include "dispatch/state.h"

/* `run` is phases_handle or phases_admit. The task joins the dispatcher's batch. */
void call_submit(struct call *call, void (*run)(struct task *task));

/* Submits the batch. With `yields`, it then leaves the CPU to the workers. */
void calls_submit_batch(struct dispatcher *dispatcher, bool yields);

/* The client has left. A task that has not started is cancelled, and a handler asked to give up. */
void call_cancel(struct call *call);
