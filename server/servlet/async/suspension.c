/* eg_suspend and eg_finish, which let a request outlive its handler's call. */
#include "base/clock.h"
#include "servlet/async/async.h"
#include "servlet/output/error_response.h"
#include "servlet/request/request_log.h"

int eg_suspend(eg_request *req, int timeout_ms, eg_interrupted interrupted) {
    RESOLVE(req, EG_ESTATE);
    if (req != current_request)
        return EG_ESTATE;
    if (req->guard)
        return request_misused(req, EG_ESTATE, "the request is suspended already");
    if (req->provider_location)
        return request_misused(req, EG_ESTATE, "a provider cannot suspend the request");
    if (timeout_ms < 0)
        return request_misused(req, EG_EINVAL, "a suspension's timeout is negative");
    int error = async_open(req);
    if (error)
        return error;

    struct async_context *async = req->async;
    pthread_mutex_lock(&async->lock);
    error = req->give_up ? EG_ECLOSED : 0;
    if (!error) {
        async->mount = req->stage_mount;
        async->interrupted = interrupted;
        async->state.is_suspended = true;
        req->guard = &async->guard;
        req->suspended_until_us = timeout_ms ? clock_us() + timeout_ms * INT64_C(1000) : INT64_MAX;
        req->site->suspended++;
    }
    async_unlock(async);
    return error;
}

/* Whether the result only acknowledges an interruption. A module that watches eg_time_left_ms can
 * learn of the timeout before the dispatcher has. */
static bool acknowledges_interruption(struct async_context *async, int result) {
    const struct eg_request *request = async->request;
    if (result != EG_ECLOSED && result != EG_ETIMEDOUT && result != EG_ESTOPPING &&
        (result != 0 || request->response.status))
        return false;
    pthread_mutex_lock(&async->lock);
    if (!async->why && (result == EG_ETIMEDOUT || clock_us() >= request->suspended_until_us))
        async->why = EG_ETIMEDOUT;
    bool acknowledges = async->why || result == EG_ESTOPPING;
    if (acknowledges) {
        async_answer_interrupted(async);
        async->interrupted_was_called = true;
    }
    pthread_mutex_unlock(&async->lock);
    return acknowledges;
}

static int take_result(struct eg_request *request, int result) {
    GUARD(request);
    if (!request->guard)
        return request_misused(request, EG_ESTATE, "eg_finish is only for after eg_suspend");
    if (request->async->finish_called) {
        /* `interrupted` has no way to know that another thread has just finished the request. */
        if (request == current_request || request != current_handle.request)
            request_log(request, LEVEL_ERROR, "eg_finish was called twice, and did nothing");
        return EG_ESTATE;
    }
    request->async->finish_called = true;
    if (acknowledges_interruption(request->async, result))
        return 0;
    if (result == EG_EBUSY && !request->response.is_streamed) {
        response_refuse(request, TOO_BUSY);
        response_keep_headers(request, &request->inherited);
    } else if (result != 0 || !request->response.status) {
        response_from_failure(request, result, "eg_finish was given");
    }
    return 0;
}

static bool guard_is_taken(const struct eg_request *request) {
    if (pthread_mutex_trylock(request->guard) != 0)
        return true;
    pthread_mutex_unlock(request->guard);
    return false;
}

int eg_finish(eg_request *req, int result) {
    RESOLVE(req, EG_ESTATE);
    /* A task that has crashed inside an eg_ function never releases the guard. */
    if (result == EG_ECRASHED && req->guard && guard_is_taken(req)) {
        async_abandon(req->async);
        return 0;
    }
    int error = take_result(req, result);
    if (!error)
        async_finish(req->async); /* outside the guard, which this may free */
    return error;
}
