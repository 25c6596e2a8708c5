/* Creates an async context, and queues output in it. */
#include "servlet/request/async_context.h"

int async_open(struct eg_request *request) {
    if (request->async)
        return 0;
    if (request != current_request)
        return request_misused(request, EG_ESTATE,
                               "another thread can stream only once the request is suspended");
    struct async_context *async = arena_alloc(&request->arena, sizeof *async);
    if (!async)
        return EG_ENOMEM;
    *async = (struct async_context){.request = request,
                                    .guard = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .changed = PTHREAD_COND_INITIALIZER};
    list_init(&async->output);
    request->async = async;
    int error = request->async_ops->open(request);
    if (error)
        request->async = NULL;
    return error;
}

void async_append(struct async_context *async, struct piece *piece) {
    if (async->backlog == 0)
        async->request->async_ops->notify(async->request);
    async->backlog += sizeof *piece + piece->size;
    list_append(&async->output, &piece->link);
}

void async_close_output(struct async_context *async) {
    async->request->give_up |= GIVE_UP_ANSWERED;
    if (!async->why)
        async->why = EG_ECLOSED;
    pthread_cond_broadcast(&async->changed);
}
