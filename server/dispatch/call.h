/* A call's memory, and the ways between its threads. Only its dispatcher may call these, unless a
 * comment says otherwise. */
#pragma once

#include "dispatch/state.h"

/* The call for which this thread may be running a module's code, or NULL. */
extern _Thread_local struct call *current_call;

/* NULL when memory runs out. */
struct call *call_new(struct dispatcher *dispatcher, struct request_name name);

/* NULL if that call has ended. */
struct call *call_find(const struct dispatcher *dispatcher, struct request_name name);

/* Gives the call a substitute, with the constant fields of its request. NULL when memory runs
 * out. */
struct eg_request *call_substitute(struct call *call);
void call_drop_substitute(struct call *call);

/* Any thread. The last thing that a task does with its call. If `is_done`, it has sent all. */
void call_give_back(struct call *call, bool is_done);

/* Takes the calls that were given back as done. */
void calls_take_back(struct dispatcher *dispatcher);

void call_free(struct call *call);

/* Frees the spare calls beyond the first `kept`. */
void calls_trim(struct dispatcher *dispatcher, size_t kept);
