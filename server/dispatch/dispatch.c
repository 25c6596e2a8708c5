/* Keeps the list of dispatchers. A generation can have those of several fronts: one that replaces
 * another, and one that is ending its connections. */
#include "dispatch/dispatch.h"

#include "base/clock.h"
#include "base/must.h"
#include "dispatch/call.h"
#include "dispatch/dispatcher.h"
#include "servlet/pipeline/no_route.h"

#include <errno.h>
#include <sys/param.h>

static struct dispatcher *dispatcher_at(struct list *entry) {
    return container_of(entry, struct dispatcher, entry);
}

static void add_counts(struct lane_counts *sum, const struct lane_counts *counts) {
    for (size_t i = 0; i < array_length(sum->by_class); i++)
        sum->by_class[i] += counts->by_class[i];
    sum->bytes += counts->bytes;
}

/* ---- Opening and closing ---- */

void dispatch_open(struct dispatch *dispatch, struct site *site,
                   void (*notify)(struct dispatch *)) {
    *dispatch = (struct dispatch){
        .site = site,
        .notify = notify,
        .lane_names = must(calloc(site->lane_count, sizeof *dispatch->lane_names)),
        .closed_counts = must(calloc(site->lane_count, sizeof *dispatch->closed_counts))};
    dispatch->lane_names[0] = no_route.label; /* the front counts its own answers there */
    list_init(&dispatch->dispatchers);
}

static int add_dispatcher(struct dispatch *dispatch, union channel_files files) {
    struct dispatcher *dispatcher = aligned_alloc(alignof(struct dispatcher), sizeof *dispatcher);
    if (!dispatcher) {
        channel_files_close(files);
        return -ENOMEM;
    }

    int error = dispatcher_open(dispatcher, dispatch, files, ++dispatch->last_number);
    if (!error && (error = loop_start(&dispatcher->loop)))
        dispatcher_close(dispatcher);
    if (error) {
        free(dispatcher);
        return error;
    }
    list_append(&dispatch->dispatchers, &dispatcher->entry);
    if (dispatch->mode != DISPATCH_SERVING)
        loop_post(&dispatcher->loop, &dispatcher->obey_mode);
    return 0;
}

bool dispatch_connect(struct dispatch *dispatch, const union channel_files *files, size_t count,
                      struct diagnostics *diag) {
    int error = 0;
    for (size_t i = 0; i < count; i++) {
        if (error)
            channel_files_close(files[i]);
        else
            error = add_dispatcher(dispatch, files[i]);
    }
    return !error || diag_add(diag, NOWHERE, "cannot start %zu event loops (IOThreads): %s", count,
                              uv_strerror(error));
}

static void remove_dispatcher(struct dispatch *dispatch, struct dispatcher *dispatcher) {
    for (size_t i = 0; i < dispatch->site->lane_count; i++)
        add_counts(&dispatch->closed_counts[i], &board_of(&dispatcher->channel)->lanes[i]);
    dispatch->closed_cpu_us += board_of(&dispatcher->channel)->cpu_us;
    list_remove(&dispatcher->entry);
    dispatcher_close(dispatcher);
    free(dispatcher);
}

void dispatch_tidy(struct dispatch *dispatch) {
    list_each (entry, &dispatch->dispatchers) {
        struct dispatcher *dispatcher = dispatcher_at(entry);
        if (dispatcher->is_closed && dispatcher->is_drained && !dispatch->has_crashed)
            remove_dispatcher(dispatch, dispatcher);
    }
}

void dispatch_close(struct dispatch *dispatch) {
    if (!dispatch->site)
        return;
    list_each (entry, &dispatch->dispatchers) {
        remove_dispatcher(dispatch, dispatcher_at(entry));
    }
    free(dispatch->lane_names);
    free(dispatch->closed_counts);
}

/* ---- Draining ---- */

static void have_all_obey(struct dispatch *dispatch) {
    list_each (entry, &dispatch->dispatchers) {
        loop_post(&dispatcher_at(entry)->loop, &dispatcher_at(entry)->obey_mode);
    }
}

void dispatch_set_mode(struct dispatch *dispatch, enum dispatch_mode mode) {
    if (mode <= dispatch->mode)
        return;
    dispatch->mode = mode;
    have_all_obey(dispatch);
}

bool dispatch_is_drained(struct dispatch *dispatch) {
    bool is_drained = dispatch->mode != DISPATCH_SERVING;
    list_each (entry, &dispatch->dispatchers) {
        is_drained &= dispatcher_at(entry)->is_drained;
    }
    return is_drained;
}

bool dispatch_has_paced_requests(struct dispatch *dispatch) {
    bool has_any = false;
    list_each (entry, &dispatch->dispatchers) {
        has_any |= dispatcher_at(entry)->has_paced_calls;
    }
    return has_any;
}

/* ---- Crashes ---- */

/* What an async request has written must still be sent, so that is left to its dispatcher. */
void dispatch_blame_this_thread(void) {
    struct call *call = current_call;
    if (!call)
        return;

    const struct eg_request *request = current_request ? current_request : call->reply.request;
    bool is_in_hook = call->request.is_arriving || (request && request->is_in_head_hook);
    if (call->detachment == CALL_ATTACHED || !current_request)
        channel_blame(&call->dispatcher->channel, call->name,
                      is_in_hook ? CLAIM_CRASHED_IN_HOOK : CLAIM_CRASHED);
    channel_report_crash(&call->dispatcher->channel);
}

void dispatch_report_crash(struct dispatch *dispatch) {
    dispatch->has_crashed = true;
    list_each (entry, &dispatch->dispatchers) {
        channel_report_crash(&dispatcher_at(entry)->channel);
    }
    have_all_obey(dispatch);
}

/* ---- Figures ---- */

int64_t dispatch_oldest_sweep_ms(struct dispatch *dispatch) {
    int64_t oldest_ms = clock_ms();
    list_each (entry, &dispatch->dispatchers) {
        oldest_ms = earlier(oldest_ms, dispatcher_at(entry)->loop.swept_ms);
    }
    return oldest_ms;
}

int64_t dispatch_open_connections(struct dispatch *dispatch) {
    int64_t most = 0;
    list_each (entry, &dispatch->dispatchers) {
        most = MAX(most, board_of(&dispatcher_at(entry)->channel)->open_connections);
    }
    return most;
}

int64_t dispatch_front_cpu_us(struct dispatch *dispatch) {
    int64_t cpu_us = dispatch->closed_cpu_us;
    list_each (entry, &dispatch->dispatchers) {
        cpu_us += board_of(&dispatcher_at(entry)->channel)->cpu_us;
    }
    return cpu_us;
}

const char *dispatch_count(struct dispatch *dispatch, size_t lane, struct lane_counts *sum) {
    const char *name = dispatch->lane_names[lane];
    if (!name)
        return NULL;

    int64_t responses = 0;
    *sum = (struct lane_counts){0};
    add_counts(sum, &dispatch->closed_counts[lane]);
    list_each (entry, &dispatch->dispatchers) {
        add_counts(sum, &board_of(&dispatcher_at(entry)->channel)->lanes[lane]);
    }
    for (size_t i = 0; i < array_length(sum->by_class); i++)
        responses += sum->by_class[i];
    return responses > 0 ? name : NULL;
}
