/* An async context's life, and its async callbacks: calling `interrupted`, and concluding after
 * eg_finish. Both run a module's code, so they have threads of their own, where no lock of the
 * module's is held and no full queue can turn them away. */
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
    if (async->news.end != STREAM_GOES_ON)
        return;
    if (is_whole && async->encoding)
        async->is_ending = true;
    else
        async->news.end = is_whole ? STREAM_WHOLE : STREAM_FAILED;
}

static void publish(struct async_context *async) {
    struct async_events *news = &async->news;
    if (news->answer == ANSWER_NONE) {
        news->answer = ANSWER_RESPONSE;
        news->response = async->request->response;
    }
    if (!async->is_ending)
        end_stream(async, !async->has_failed);
}

/* An event stream may end between any two events. Any other would look whole when it is not. */
static void take_over(struct async_context *async, struct refusal refusal) {
    struct async_events *news = &async->news;
    if (news->answer == ANSWER_NONE) {
        news->answer = ANSWER_REFUSAL;
        news->refusal = refusal;
    }
    end_stream(async, news->has_events && refusal.status != 500);
    async_shut(async);
}

void async_give_in(struct async_context *async) {
    take_over(async, async->why == EG_ETIMEDOUT ? TOOK_TOO_LONG : SERVER_STOPPING);
}

/* ---- Async callbacks ---- */

static bool must_tell(const struct async_context *async) {
    return async->why && !async->told && !async->finished;
}

static bool must_conclude(const struct async_context *async) {
    return async->is_unused && !async->concluded;
}

/* For a crash to be traced to. The request itself would take this for its handler's thread. */
static void act_for(struct async_context *async, struct eg_request *substitute) {
    *substitute = (struct eg_request){.async = async, .suspended_until_us = INT64_MAX};
    memcpy(substitute, async->request, offsetof(struct eg_request, task));
    current_request = substitute;
}

static void run_callback(struct task *task) {
    struct async_context *async = container_of(task, struct async_context, callback_task);
    struct eg_request substitute;
    act_for(async, &substitute);
    BIND_HANDLE(async->request);
    current_module = async->mount->module;
    pthread_mutex_lock(&async->lock);
    if (must_tell(async)) {
        int why = async->why;
        pthread_mutex_unlock(&async->lock);
        if (async->interrupted)
            async->interrupted(current_handle.handle, why);
        pthread_mutex_lock(&async->lock);
        async->told = true;
        if (!async->finished)
            async_give_in(async);
    }
    if (must_conclude(async)) {
        pthread_mutex_unlock(&async->lock);
        request_complete(async->request);
        async->request->site->suspended--;
        pthread_mutex_lock(&async->lock);
        async->concluded = true;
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

/* What no module writes is encoded in turns on the spooler: a file, a comment, the last bytes. An
 * event stream ends whole even if its client has gone, so it must not wait for room. */
static bool must_encode(const struct async_context *async) {
    const struct async_events *news = &async->news;
    return (async->is_ending || async->wants_comment) && news->end == STREAM_GOES_ON &&
           (news->has_events || async->backlog < ASYNC_WINDOW_BYTES);
}

static void run_encoder(struct task *task) {
    struct async_context *async = container_of(task, struct async_context, encoder_turn);
    struct eg_request substitute;
    act_for(async, &substitute);
    pthread_mutex_lock(&async->lock);
    bool is_ending = async->is_ending;
    async->wants_comment = false;
    pthread_mutex_unlock(&async->lock);
    if (is_ending)
        encoding_go_on(async);
    else
        encoding_comment(async);
    current_request = NULL;
}

static void on_encoder_done(struct task *task) {
    struct async_context *async = container_of(task, struct async_context, encoder_turn);
    pthread_mutex_lock(&async->lock);
    async->encoder_is_out = false;
    async_unlock(async);
}

void async_unlock(struct async_context *async) {
    struct async_events *news = &async->news;
    bool at_rest = news->returned_us && !async->callback_is_pending && !async->is_abandoned;
    bool submits_callback =
        at_rest && news->is_suspended && (must_tell(async) || must_conclude(async));
    async->callback_is_pending |= submits_callback;
    bool sends_encoder = !async->encoder_is_out && must_encode(async);
    async->encoder_is_out |= sends_encoder;
    news->is_done = at_rest && (!news->is_suspended || async->concluded) &&
                    !async->encoder_is_out && news->end != STREAM_GOES_ON;
    async->request->carrier->notify(async->request);
    pthread_mutex_unlock(&async->lock);
    if (sends_encoder) {
        async->encoder_turn = (struct task){.run = run_encoder, .finish = on_encoder_done};
        executor_submit(async->request->site->bodies.spooler, &async->encoder_turn);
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
    async_shut(async);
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
    async->news.returned_us = async->request->task.returned_us;
    if (!async->news.is_suspended)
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
    if (why == EG_ECLOSED || !async->news.is_suspended)
        async_give_in(async);
    async_unlock(async);
}

bool async_is_neglected(struct async_context *async) {
    pthread_mutex_lock(&async->lock);
    bool neglected =
        async->news.is_suspended && async->why && !async->finished && !async->is_abandoned;
    pthread_mutex_unlock(&async->lock);
    return neglected;
}

/* ---- Bytes ---- */

struct async_events async_poll(struct async_context *async, struct list *output) {
    pthread_mutex_lock(&async->lock);
    struct async_events news = async->news;
    if (output && async->backlog > 0) {
        list_splice(output, &async->output);
        async->backlog = 0;
        pthread_cond_broadcast(&async->changed);
    }
    if (!async->encoder_is_out && must_encode(async))
        async_unlock(async);
    else
        pthread_mutex_unlock(&async->lock);
    return news;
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

void async_set_clogged(struct async_context *async, bool clogged) {
    pthread_mutex_lock(&async->lock);
    async->clogged = clogged;
    pthread_cond_broadcast(&async->changed);
    pthread_mutex_unlock(&async->lock);
}

void async_deliver(struct async_context *async, struct buffer *bytes, bool is_last,
                   struct refusal refusal) {
    pthread_mutex_lock(&async->lock);
    if (async->input.size == 0) {
        async->input = *bytes;
        *bytes = (struct buffer){0};
    } else if (!buffer_append(&async->input, bytes->data, bytes->size)) {
        refusal = OUT_OF_MEMORY;
    }
    async->input_refusal = refusal;
    async->input_ended = is_last || refusal.status;
    async->news.wants_input = !async->input_ended && async->input.size < ASYNC_WINDOW_BYTES;
    pthread_cond_broadcast(&async->changed);
    pthread_mutex_unlock(&async->lock);
    buffer_free(bytes);
}
