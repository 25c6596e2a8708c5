/* The eg_request pointer that a module gets is a handle, not an address. It holds the index of a
 * slot, a serial number and the number of the route. A request's memory soon serves another
 * request, but under another handle, so a call with a stale handle is recognised, logged and
 * refused.
 *
 * A thread on which the server has called a module finds the request in a thread-local variable.
 * Any other thread goes through the slot, and pins the request there for the length of one eg_
 * call. */
#pragma once

#include "eagerd.h"

#include <stdbool.h>
#include <stdint.h>

struct handle_slot;

/* ---- For the dispatcher. A slot serves one request after another. Any thread. ---- */

/* NULL when memory runs out. */
struct handle_slot *handle_slot_new(void);
void handle_slot_free(struct handle_slot *slot);

/* ---- A handle's life ---- */

/* Copies a route's label, for the log of stale calls, and returns a number for it. Call this while
 * the modules start. */
unsigned handle_name_route(const char *label);
/* Makes the handle for the slot's next request. `route` is from handle_name_route, or 0. */
eg_request *handle_issue(struct handle_slot *slot, unsigned route);
/* From here on, any thread may use the request's handle. */
void handle_open(struct eg_request *request);
/* Revokes the handle of a request that is not suspended, and waits for the eg_ calls under way. */
void handle_close(struct eg_request *request);
/* Revokes the handle without waiting, as after a crash. Returns how many calls are under way. */
unsigned handle_revoke(struct eg_request *request);
/* Revokes the handle of a suspended request. `on_unused` is called once, when handle_end_finish has
 * been called and all eg_ calls on the request have returned, by whichever thread is last. */
void handle_begin_finish(struct eg_request *request, void (*on_unused)(struct eg_request *request));
void handle_end_finish(struct eg_request *request);
/* Drops the pin of a thread that has crashed inside an eg_ call. Safe in a signal handler. */
void handle_drop_pin(void);

/* ---- Calling a module ---- */

struct handle_binding {
    eg_request *handle;
    struct eg_request *request;
};

/* The request that the server has called a module for on this thread. */
extern _Thread_local struct handle_binding current_handle;

static inline void handle_unbind(const struct handle_binding *outer) {
    current_handle = *outer;
}

/* Until the block ends, the handle means `request` on this thread, even after eg_finish.
 * current_handle.handle is then what to pass to a module. */
#define BIND_HANDLE(req)                                                                           \
    const struct handle_binding outer_binding __attribute__((cleanup(handle_unbind), unused)) =    \
        current_handle;                                                                            \
    current_handle = (struct handle_binding) {                                                     \
        (req)->handle ? (req)->handle : (req), (req)                                               \
    }

/* ---- Being called by a module ---- */

/* A handle is odd. The server's own code passes real addresses, which are even. */
static inline bool is_handle(const eg_request *req) {
    return (uintptr_t)req & 1;
}

struct handle_pin {
    struct eg_request *request; /* still the handle, if the handle is stale */
    struct handle_slot *slot;   /* NULL if nothing is pinned */
};

struct handle_pin handle_pin(eg_request *handle, const char *function);
void handle_unpin(struct handle_slot *slot);

static inline struct handle_pin handle_resolve(eg_request *req, const char *function) {
    if (req == current_handle.handle)
        return (struct handle_pin){.request = current_handle.request};
    return is_handle(req) ? handle_pin(req, function) : (struct handle_pin){.request = req};
}

static inline void handle_release(const struct handle_pin *pin) {
    if (pin->slot)
        handle_unpin(pin->slot);
}

/* Turns `req` from a handle into the request's address, for the rest of the block. */
#define PIN(req)                                                                                   \
    const struct handle_pin pin __attribute__((cleanup(handle_release))) =                         \
        handle_resolve(req, __func__);                                                             \
    (req) = pin.request

/* Put this first in each eg_ function that takes a request. It returns `stale` for a stale
 * handle. */
#define RESOLVE(req, stale)                                                                        \
    PIN(req);                                                                                      \
    if (is_handle(req))                                                                            \
    return stale
