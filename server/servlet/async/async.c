/* Decides the answer of an async request, and runs its async callbacks: calling `interrupted`, and
 * completing the request after eg_finish. Both run a module's code, so they have threads of their
 * own, where no lock of the module is held and no full queue can refuse them. */
#include "servlet/async/async.h"

#include "servlet/output/encoding.h"
#include "servlet/output/finalize.h"

#include <stdlib.h>

void async_close(struct async_context *async) {
    list_each (link, &async->output) {
        free(container_of(link, struct piece, link));
    }
    if (async->encoding)
        encoding_free(async->encoding);
    buffer_free(&async->input);
    buffer_free(&async->unread);
    pthread_mutex_destroy(&async->guard);
    pthread_mutex_destroy(&async->lock);
    pthread_cond_destroy(&async->changed);
}

/* ---- Deciding the answer, under the lock. The first decision holds. ---- */

static void end_stream(struct async_context *async, bool is_whole) {
    if (async->state.end != STREAM_GOES_ON)
        return;
    if (is_whole && async->encoding)
        async->is_ending = true;
    else
        async->state.end = is_whole ? STREAM_WHOLE : STREAM_FAILED;
}

static void publish(struct async_context *async) {
    struct async_state *state = &async->state;
    if (state->answer == ANSWER_NONE) {
        state->answer = ANSWER_RESPONSE;
        state->response = async->request->response;
    }
    if (!async->is_ending)
        end_stream(async, !async->has_failed);
}

/* An event stream may end cleanly between any two events. Any other stream must be cut, or it would
 * look complete. */
static void take_over(struct async_context *async, struct refusal refusal) {
    struct async_state *state = &async->state;
    if (state->answer == ANSWER_NONE) {
        state->answer = ANSWER_REFUSAL;
        state->refusal = refusal;
    }
    end_stream(async, state->is_sse && refusal.status != 500);
    async_close_output(async);
}

void async_answer_interrupted(struct async_context *async) {
    take_over(async, async->why == EG_ETIMEDOUT ? TOOK_TOO_LONG : SERVER_STOPPING);
}

/* ---- Async callbacks ---- */

static bool must_call_interrupted(const struct async_context *async) {
    return async->why && !async->interrupted_was_called && !async->finished;
}

static bool must_complete(const struct async_context *async) {
    return async->is_unused && !async->completed;
}

/* Makes a copy of the request current, so that a crash can be traced to it. If the request itself
 * were current, the eg_ functions would take this thread for the handler's thread. */
static void enter_substitute(struct async_context *async, struct eg_request *substitute) {
    *substitute = (struct eg_request){.async = async, .suspended_until_us = INT64_MAX};
    memcpy(substitute, async->request, offsetof(struct eg_request, task));
    current_request = substitute;
}

static void run_callback(struct task *task) {
    struct async_context *async = container_of(task, struct async_context, callback_task);
    struct eg_request substitute;
    enter_substitute(async, &substitute);
    BIND_HANDLE(async->request);
    current_module = async->mount->module;
    pthread_mutex_lock(&async->lock);
    if (must_call_interrupted(async)) {
        int why = async->why;
        pthread_mutex_unlock(&async->lock);
        if (async->interrupted)
            async->interrupted(current_handle.handle, why);
        pthread_mutex_lock(&async->lock);
        async->interrupted_was_called = true;
        if (!async->finished)
            async_answer_interrupted(async);
    }
    if (must_complete(async)) {
        pthread_mutex_unlock(&async->lock);
        request_complete(async->request);
        async->request->site->suspended--;
        pthread_mutex_lock(&async->lock);
        async->completed = true;
        publish(async);
    }
    pthread_mutex_unlock(&async->lock);
    current_request = NULL;
    current_module = NULL;
}

static void on_callback_done(struct task *task) {
    struct async_context *async = container_of(task, struct async_context, callback_task);
    pthread_mutex_lock(&async->lock);
    async->callback_is_pending = false;
    async_unlock(async);
}

/* Bytes that no module writes are encoded by tasks on the spooler: a file, a comment, the last
 * bytes. An event stream ends whole even if its client has gone, so it must not wait for room. */
static bool must_encode(const struct async_context *async) {
    const struct async_state *state = &async->state;
    return (async->is_ending || async->wants_comment) && state->end == STREAM_GOES_ON &&
           (state->is_sse || async->backlog < ASYNC_WINDOW_BYTES);
}

static void run_encoder(struct task *task) {
    struct async_context *async = container_of(task, struct async_context, encoder_task);
    struct eg_request substitute;
    enter_substitute(async, &substitute);
    pthread_mutex_lock(&async->lock);
    bool is_ending = async->is_ending;
    async->wants_comment = false;
    pthread_mutex_unlock(&async->lock);
    if (is_ending)
        encoding_continue(async);
    else
        encoding_comment(async);
    current_request = NULL;
}

static void on_encoder_done(struct task *task) {
    struct async_context *async = container_of(task, struct async_context, encoder_task);
    pthread_mutex_lock(&async->lock);
    async->encoder_is_pending = false;
    async_unlock(async);
}

void async_unlock(struct async_context *async) {
    struct async_state *state = &async->state;
    bool at_rest = state->returned_us && !async->callback_is_pending && !async->is_abandoned;
    bool submits_callback =
        at_rest && state->is_suspended && (must_call_interrupted(async) || must_complete(async));
    async->callback_is_pending |= submits_callback;
    bool sends_encoder = !async->encoder_is_pending && must_encode(async);
    async->encoder_is_pending |= sends_encoder;
    state->is_done = at_rest && (!state->is_suspended || async->completed) &&
                     !async->encoder_is_pending && state->end != STREAM_GOES_ON;
    async->request->async_ops->notify(async->request);
    pthread_mutex_unlock(&async->lock);
    if (sends_encoder) {
        async->encoder_task = (struct task){.run = run_encoder, .finish = on_encoder_done};
        executor_submit(async->request->site->bodies.spooler, &async->encoder_task);
    }
    if (!submits_callback)
        return;
    async->callback_task = (struct task){.run = run_callback, .finish = on_callback_done};
    executor_submit(async->request->site->async_executor, &async->callback_task);
}

/* ---- Events ---- */

void async_fail(struct async_context *async) {
    pthread_mutex_lock(&async->lock);
    publish(async);
    async_close_output(async);
    async_unlock(async);
}

static void on_unused(struct eg_request *request) {
    struct async_context *async = request->async;
    pthread_mutex_lock(&async->lock);
    async->is_unused = true;
    async_unlock(async);
}

void async_finish(struct async_context *async) {
    handle_begin_finish(async->request, on_unused);
    pthread_mutex_lock(&async->lock);
    async->finished = true;
    pthread_cond_broadcast(&async->changed);
    pthread_mutex_unlock(&async->lock);
    handle_end_finish(async->request);
}

void async_abandon(struct async_context *async) {
    pthread_mutex_lock(&async->lock);
    async->is_abandoned = true;
    take_over(async, (struct refusal){.status = 500});
    async_unlock(async);
}

void async_task_ended(struct async_context *async) {
    pthread_mutex_lock(&async->lock);
    async->state.returned_us = async->request->task.returned_us;
    if (!async->state.is_suspended)
        publish(async);
    async_unlock(async);
}

void async_take_over(struct async_context *async, struct refusal refusal) {
    pthread_mutex_lock(&async->lock);
    take_over(async, refusal);
    async_unlock(async);
}

void async_interrupt(struct async_context *async, int why) {
    pthread_mutex_lock(&async->lock);
    if (!async->why)
        async->why = why;
    if (why == EG_ECLOSED || !async->state.is_suspended)
        async_answer_interrupted(async);
    async_unlock(async);
}

bool async_awaits_finish(struct async_context *async) {
    pthread_mutex_lock(&async->lock);
    bool awaits_finish =
        async->state.is_suspended && async->why && !async->finished && !async->is_abandoned;
    pthread_mutex_unlock(&async->lock);
    return awaits_finish;
}

/* ---- Bytes ---- */

struct async_state async_poll(struct async_context *async, struct list *output) {
    pthread_mutex_lock(&async->lock);
    struct async_state state = async->state;
    if (output && async->backlog > 0) {
        list_splice(output, &async->output);
        async->backlog = 0;
        pthread_cond_broadcast(&async->changed);
    }
    if (!async->encoder_is_pending && must_encode(async))
        async_unlock(async);
    else
        pthread_mutex_unlock(&async->lock);
    return state;
}

bool async_comment(struct async_context *async) {
    pthread_mutex_lock(&async->lock);
    bool is_encoded = async->wants_comment = async->encoding != NULL;
    if (is_encoded)
        async_unlock(async);
    else
        pthread_mutex_unlock(&async->lock);
    return is_encoded;
}

void async_set_write_blocked(struct async_context *async, bool write_blocked) {
    pthread_mutex_lock(&async->lock);
    async->write_blocked = write_blocked;
    pthread_cond_broadcast(&async->changed);
    pthread_mutex_unlock(&async->lock);
}

/* Call it under the lock, which it releases. */
static void note_input(struct async_context *async) {
    async->state.wants_input = !async->input_ended && async->input.size < ASYNC_WINDOW_BYTES;
    pthread_cond_broadcast(&async->changed);
    pthread_mutex_unlock(&async->lock);
}

void async_deliver(struct async_context *async, const void *data, size_t size) {
    pthread_mutex_lock(&async->lock);
    if (!async->input_ended && !buffer_append(&async->input, data, size)) {
        async->input_refusal = OUT_OF_MEMORY;
        async->input_ended = true;
    }
    note_input(async);
}

void async_end_input(struct async_context *async, int status, const char *cause, size_t size) {
    pthread_mutex_lock(&async->lock);
    if (!async->input_ended) {
        text_bytes(&TEXT_IN(async->input_cause), cause, size);
        async->input_refusal = (struct refusal){status, async->input_cause};
    }
    async->input_ended = true;
    note_input(async);
}
