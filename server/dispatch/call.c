/* Calls are reused, so that an ordinary request needs no malloc. A worker gives one back without
 * waking the dispatcher, which takes the whole stack in its next turn. */
#include "dispatch/call.h"

#include "servlet/api/send_file.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    CALL_BYTES = 4096
};

_Thread_local struct call *current_call;

/* ---- Finding a call ---- */

static bool make_index(struct dispatcher *dispatcher, uint32_t index) {
    if (index < dispatcher->index_count)
        return true;

    size_t count = MAX(2 * (size_t)index, 64), old = dispatcher->index_count;
    struct call **calls = index < MAX_CHANNEL_REQUESTS
                              ? reallocarray(dispatcher->by_index, count, sizeof(struct call *))
                              : NULL;
    if (!calls)
        return false;
    memset(calls + old, 0, (count - old) * sizeof(struct call *));
    dispatcher->by_index = calls;
    dispatcher->index_count = count;
    return true;
}

struct call *call_find(const struct dispatcher *dispatcher, struct request_name name) {
    struct call *call =
        name.index < dispatcher->index_count ? dispatcher->by_index[name.index] : NULL;
    return call && call->name.serial == name.serial ? call : NULL;
}

/* ---- Its life ---- */

static void on_wake(struct callback *callback) {
    call_schedule(container_of(callback, struct call, wake));
}

static void on_back(struct callback *callback) {
    struct call *call = container_of(callback, struct call, back);
    call->stage = CALL_RETURNED;
    call_schedule(call);
}

static struct call *allocate(struct dispatcher *dispatcher) {
    struct call *call = dispatcher->spares;
    if (call) {
        dispatcher->spares = call->next;
        dispatcher->spare_count--;
        return call;
    }
    call = malloc(CALL_BYTES);
    if (call && (call->slot = handle_slot_new()))
        return call;
    free(call);
    return NULL;
}

struct call *call_new(struct dispatcher *dispatcher, struct request_name name) {
    struct call *call = make_index(dispatcher, name.index) ? allocate(dispatcher) : NULL;
    if (!call)
        return NULL;

    memset(call, 0, offsetof(struct call, slot));
    call->dispatcher = dispatcher;
    call->name = name;
    call->request.slot = call->slot;
    call->request.site = dispatcher->dispatch->site;
    if (!memory_is_checked)
        arena_init(&call->request.arena, call->memory, CALL_BYTES - sizeof *call);
    callback_init(&call->wake, on_wake);
    callback_init(&call->back, on_back);
    list_init(&call->due);
    list_append(&dispatcher->calls, &call->link);
    dispatcher->by_index[name.index] = call;
    dispatcher->requests++;
    return call;
}

/* Only what is constant is copied, since a handler may be changing the rest. */
struct eg_request *call_substitute(struct call *call) {
    call->substitute = calloc(1, sizeof *call->substitute);
    if (call->substitute)
        memcpy(call->substitute,
               call->detachment == CALL_OVERDUE ? request_as_submitted(&call->request)
                                                : &call->request,
               offsetof(struct eg_request, task));
    return call->substitute;
}

void call_drop_substitute(struct call *call) {
    if (call->substitute)
        arena_release(&call->substitute->arena);
    free(call->substitute);
    call->substitute = NULL;
}

static void release_request(struct eg_request *request) {
    body_discard(&request->body, &request->site->bodies);
    if (request->large_bodies)
        large_bodies_discard(&request->large_bodies, &request->site->bodies);
    file_discard(request);
    arena_release(&request->arena);
}

void call_give_back(struct call *call, bool is_done) {
    struct dispatcher *dispatcher = call->dispatcher;
    if (!is_done) {
        loop_post(&dispatcher->loop, &call->back);
        return;
    }

    release_request(&call->request);
    call->next = atomic_load_explicit(&dispatcher->returned, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&dispatcher->returned, &call->next, call))
        continue;
}

void calls_trim(struct dispatcher *dispatcher, size_t kept) {
    for (; dispatcher->spare_count > kept; dispatcher->spare_count--) {
        struct call *spare = dispatcher->spares;
        dispatcher->spares = spare->next;
        handle_slot_free(spare->slot);
        free(spare);
    }
}

static void unlist(struct call *call) {
    list_remove(&call->link);
    list_remove(&call->due);
    if (call->dispatcher->by_index[call->name.index] == call)
        call->dispatcher->by_index[call->name.index] = NULL;
}

static void keep_as_spare(struct call *call) {
    struct dispatcher *dispatcher = call->dispatcher;
    call->next = dispatcher->spares;
    dispatcher->spares = call;
    dispatcher->spare_count++;
    if (memory_is_checked) /* reuse would hide a use after free */
        calls_trim(dispatcher, 0);
}

void calls_take_back(struct dispatcher *dispatcher) {
    if (!atomic_load_explicit(&dispatcher->returned, memory_order_relaxed))
        return;
    for (struct call *call = atomic_exchange(&dispatcher->returned, NULL), *next; call;
         call = next) {
        next = call->next;
        unlist(call);
        keep_as_spare(call);
    }
}

/* The memory of a request that has crashed may be damaged, and the core dump should show it. */
void call_free(struct call *call) {
    unlist(call);
    if (call->detachment != CALL_ATTACHED)
        loop_unpost(&call->dispatcher->loop, &call->wake);
    if (call->request.has_crashed)
        return;
    call_drop_substitute(call);
    release_request(&call->request);
    keep_as_spare(call);
}
