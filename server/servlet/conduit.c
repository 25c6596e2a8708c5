/* A conduit's life, and its errands: calling `interrupted`, and concluding after eg_finish. Both
 * run a module's code, so they have threads of their own, where no lock of the module's is held and
 * no full queue can turn them away. */
#include "servlet/conduit.h"

#include "servlet/encoding.h"
#include "servlet/handler.h"
#include "servlet/site.h"

#include <stdlib.h>

int conduit_open(struct eg_request *request) {
    if (request->conduit)
        return 0;
    if (request != current_request)
        return request_misused(request, EG_ESTATE,
                               "another thread can stream only once the request is suspended");
    struct conduit *conduit = arena_alloc(&request->arena, sizeof *conduit);
    if (!conduit)
        return EG_ENOMEM;
    *conduit = (struct conduit){.request = request,
                                .guard = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    list_init(&conduit->output);
    request->conduit = conduit;
    int error = request->carrier->open(request);
    if (error)
        request->conduit = NULL;
    return error;
}

void conduit_close(struct conduit *conduit) {
    list_each (link, &conduit->output) {
        free(container_of(link, struct piece, link));
    }
    if (conduit->encoding)
        encoding_free(conduit->encoding);
    buffer_free(&conduit->input);
    buffer_free(&conduit->unread);
    pthread_mutex_destroy(&conduit->guard);
    pthread_mutex_destroy(&conduit->lock);
    pthread_cond_destroy(&conduit->changed);
}

/* ---- Deciding the answer, under the lock. The first decision holds. ---- */

static void end_stream(struct conduit *conduit, bool is_whole) {
    if (conduit->news.end != STREAM_GOES_ON)
        return;
    if (is_whole && conduit->encoding)
        conduit->is_ending = true;
    else
        conduit->news.end = is_whole ? STREAM_WHOLE : STREAM_FAILED;
}

static void publish(struct conduit *conduit) {
    struct conduit_news *news = &conduit->news;
    if (news->answer == ANSWER_NONE) {
        news->answer = ANSWER_RESPONSE;
        news->response = conduit->request->response;
    }
    if (!conduit->is_ending)
        end_stream(conduit, !conduit->has_failed);
}

void conduit_shut(struct conduit *conduit) {
    conduit->request->give_up |= GIVE_UP_ANSWERED;
    if (!conduit->why)
        conduit->why = EG_ECLOSED;
    pthread_cond_broadcast(&conduit->changed);
}

/* An event stream may end between any two events. Any other would look whole when it is not. */
static void take_over(struct conduit *conduit, struct refusal refusal) {
    struct conduit_news *news = &conduit->news;
    if (news->answer == ANSWER_NONE) {
        news->answer = ANSWER_REFUSAL;
        news->refusal = refusal;
    }
    end_stream(conduit, news->has_events && refusal.status != 500);
    conduit_shut(conduit);
}

void conduit_give_in(struct conduit *conduit) {
    take_over(conduit, conduit->why == EG_ETIMEDOUT ? TOOK_TOO_LONG : SERVER_STOPPING);
}

/* ---- Errands ---- */

static bool must_tell(const struct conduit *conduit) {
    return conduit->why && !conduit->told && !conduit->finished;
}

static bool must_conclude(const struct conduit *conduit) {
    return conduit->is_unused && !conduit->concluded;
}

/* For a crash to be traced to. The request itself would take this for its handler's thread. */
static void act_for(struct conduit *conduit, struct eg_request *stand_in) {
    *stand_in = (struct eg_request){.conduit = conduit, .suspended_until_us = INT64_MAX};
    memcpy(stand_in, conduit->request, offsetof(struct eg_request, task));
    current_request = stand_in;
}

static void run_errand(struct task *task) {
    struct conduit *conduit = container_of(task, struct conduit, errand);
    struct eg_request stand_in;
    act_for(conduit, &stand_in);
    BIND_HANDLE(conduit->request);
    current_module = conduit->mount->module;
    pthread_mutex_lock(&conduit->lock);
    if (must_tell(conduit)) {
        int why = conduit->why;
        pthread_mutex_unlock(&conduit->lock);
        if (conduit->interrupted)
            conduit->interrupted(current_handle.handle, why);
        pthread_mutex_lock(&conduit->lock);
        conduit->told = true;
        if (!conduit->finished)
            conduit_give_in(conduit);
    }
    if (must_conclude(conduit)) {
        pthread_mutex_unlock(&conduit->lock);
        handler_conclude(conduit->request);
        conduit->request->site->suspended--;
        pthread_mutex_lock(&conduit->lock);
        conduit->concluded = true;
        publish(conduit);
    }
    pthread_mutex_unlock(&conduit->lock);
    current_request = NULL;
    current_module = NULL;
}

static void on_errand_done(struct task *task) {
    struct conduit *conduit = container_of(task, struct conduit, errand);
    pthread_mutex_lock(&conduit->lock);
    conduit->errand_is_out = false;
    conduit_unlock(conduit);
}

/* What no module writes is encoded in turns on the spooler: a file, a comment, the last bytes. An
 * event stream ends whole even if its client has gone, so it must not wait for room. */
static bool must_encode(const struct conduit *conduit) {
    const struct conduit_news *news = &conduit->news;
    return (conduit->is_ending || conduit->wants_comment) && news->end == STREAM_GOES_ON &&
           (news->has_events || conduit->backlog < CONDUIT_WINDOW_BYTES);
}

static void run_encoder(struct task *task) {
    struct conduit *conduit = container_of(task, struct conduit, encoder_turn);
    struct eg_request stand_in;
    act_for(conduit, &stand_in);
    pthread_mutex_lock(&conduit->lock);
    bool is_ending = conduit->is_ending;
    conduit->wants_comment = false;
    pthread_mutex_unlock(&conduit->lock);
    if (is_ending)
        encoding_go_on(conduit);
    else
        encoding_comment(conduit);
    current_request = NULL;
}

static void on_encoder_done(struct task *task) {
    struct conduit *conduit = container_of(task, struct conduit, encoder_turn);
    pthread_mutex_lock(&conduit->lock);
    conduit->encoder_is_out = false;
    conduit_unlock(conduit);
}

void conduit_unlock(struct conduit *conduit) {
    struct conduit_news *news = &conduit->news;
    bool at_rest = news->returned_us && !conduit->errand_is_out && !conduit->is_abandoned;
    bool sends_errand =
        at_rest && news->is_suspended && (must_tell(conduit) || must_conclude(conduit));
    conduit->errand_is_out |= sends_errand;
    bool sends_encoder = !conduit->encoder_is_out && must_encode(conduit);
    conduit->encoder_is_out |= sends_encoder;
    news->is_done = at_rest && (!news->is_suspended || conduit->concluded) &&
                    !conduit->encoder_is_out && news->end != STREAM_GOES_ON;
    conduit->request->carrier->stir(conduit->request);
    pthread_mutex_unlock(&conduit->lock);
    if (sends_encoder) {
        conduit->encoder_turn = (struct task){.run = run_encoder, .finish = on_encoder_done};
        executor_submit(conduit->request->site->bodies.spooler, &conduit->encoder_turn);
    }
    if (!sends_errand)
        return;
    conduit->errand = (struct task){.run = run_errand, .finish = on_errand_done};
    executor_submit(conduit->request->site->errands, &conduit->errand);
}

/* ---- Events ---- */

void conduit_fail(struct conduit *conduit) {
    pthread_mutex_lock(&conduit->lock);
    publish(conduit);
    conduit_shut(conduit);
    conduit_unlock(conduit);
}

void conduit_finish(struct conduit *conduit) {
    pthread_mutex_lock(&conduit->lock);
    conduit->finished = true;
    pthread_cond_broadcast(&conduit->changed);
    pthread_mutex_unlock(&conduit->lock);
}

void conduit_set_unused(struct conduit *conduit) {
    pthread_mutex_lock(&conduit->lock);
    conduit->is_unused = true;
    conduit_unlock(conduit);
}

void conduit_abandon(struct conduit *conduit) {
    pthread_mutex_lock(&conduit->lock);
    conduit->is_abandoned = true;
    take_over(conduit, (struct refusal){.status = 500});
    conduit_unlock(conduit);
}

void conduit_task_ended(struct conduit *conduit) {
    pthread_mutex_lock(&conduit->lock);
    conduit->news.returned_us = conduit->request->task.returned_us;
    if (!conduit->news.is_suspended)
        publish(conduit);
    conduit_unlock(conduit);
}

void conduit_take_over(struct conduit *conduit, struct refusal refusal) {
    pthread_mutex_lock(&conduit->lock);
    take_over(conduit, refusal);
    conduit_unlock(conduit);
}

void conduit_interrupt(struct conduit *conduit, int why) {
    pthread_mutex_lock(&conduit->lock);
    if (!conduit->why)
        conduit->why = why;
    if (why == EG_ECLOSED || !conduit->news.is_suspended)
        conduit_give_in(conduit);
    conduit_unlock(conduit);
}

bool conduit_is_neglected(struct conduit *conduit) {
    pthread_mutex_lock(&conduit->lock);
    bool neglected =
        conduit->news.is_suspended && conduit->why && !conduit->finished && !conduit->is_abandoned;
    pthread_mutex_unlock(&conduit->lock);
    return neglected;
}

/* ---- Bytes ---- */

struct conduit_news conduit_look(struct conduit *conduit, struct list *output) {
    pthread_mutex_lock(&conduit->lock);
    struct conduit_news news = conduit->news;
    if (output && conduit->backlog > 0) {
        list_splice(output, &conduit->output);
        conduit->backlog = 0;
        pthread_cond_broadcast(&conduit->changed);
    }
    if (!conduit->encoder_is_out && must_encode(conduit))
        conduit_unlock(conduit);
    else
        pthread_mutex_unlock(&conduit->lock);
    return news;
}

void conduit_append(struct conduit *conduit, struct piece *piece) {
    if (conduit->backlog == 0)
        conduit->request->carrier->stir(conduit->request);
    conduit->backlog += sizeof *piece + piece->size;
    list_append(&conduit->output, &piece->link);
}

bool conduit_comment(struct conduit *conduit) {
    pthread_mutex_lock(&conduit->lock);
    bool is_encoded = conduit->wants_comment = conduit->encoding != NULL;
    if (is_encoded)
        conduit_unlock(conduit);
    else
        pthread_mutex_unlock(&conduit->lock);
    return is_encoded;
}

void conduit_set_clogged(struct conduit *conduit, bool clogged) {
    pthread_mutex_lock(&conduit->lock);
    conduit->clogged = clogged;
    pthread_cond_broadcast(&conduit->changed);
    pthread_mutex_unlock(&conduit->lock);
}

void conduit_deliver(struct conduit *conduit, struct buffer *bytes, bool is_last,
                     struct refusal refusal) {
    pthread_mutex_lock(&conduit->lock);
    if (conduit->input.size == 0) {
        conduit->input = *bytes;
        *bytes = (struct buffer){0};
    } else if (!buffer_append(&conduit->input, bytes->data, bytes->size)) {
        refusal = OUT_OF_MEMORY;
    }
    conduit->input_refusal = refusal;
    conduit->input_ended = is_last || refusal.status;
    conduit->news.wants_input = !conduit->input_ended && conduit->input.size < CONDUIT_WINDOW_BYTES;
    pthread_cond_broadcast(&conduit->changed);
    pthread_mutex_unlock(&conduit->lock);
    buffer_free(bytes);
}
