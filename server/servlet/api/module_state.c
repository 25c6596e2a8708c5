/* The eg_ functions that give a module its state: for a mount, a location or a thread. A worker's
 * thread states are destroyed as the thread ends. The executors are joined before any fini, so a
 * mount outlasts its thread states. */
#include "servlet/jobs/job_task.h"

#include <pthread.h>
#include <stdlib.h>

struct kept_state {
    struct eg_mount *mount;
    void *state;
    struct kept_state *next;
};

static pthread_key_t states_key;
static bool has_key;

static void destroy_states(void *newest) {
    for (struct kept_state *kept = newest, *next; kept; kept = next) {
        next = kept->next;
        current_module = kept->mount->module;
        if (current_module->descriptor->thread_fini)
            current_module->descriptor->thread_fini(kept->state);
        free(kept);
    }
    current_module = NULL;
}

static void create_key(void) {
    has_key = pthread_key_create(&states_key, destroy_states) == 0;
}

static void *state_for(struct eg_mount *mount) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    void *(*make)(eg_mount *) = mount->module->descriptor->thread_init;
    pthread_once(&once, create_key);
    if (!make || !has_key || !mount->location /* a provider has no real mount */)
        return NULL;
    struct kept_state *newest = pthread_getspecific(states_key);
    for (const struct kept_state *kept = newest; kept; kept = kept->next)
        if (kept->mount == mount)
            return kept->state;

    /* The entry is in place first, so that nothing can fail once the state exists. */
    struct kept_state *kept = malloc(sizeof *kept);
    if (kept)
        *kept = (struct kept_state){.mount = mount, .next = newest};
    if (kept && pthread_setspecific(states_key, kept) == 0 && (kept->state = make(mount)))
        return kept->state;
    pthread_setspecific(states_key, newest);
    free(kept);
    return NULL;
}

void *eg_thread_state(eg_request *req) {
    RESOLVE(req, NULL);
    if (req)
        return req == current_request ? state_for(req->stage_mount) : NULL;
    /* A refused task's `done` may run on a module's own thread, which could outlast fini. */
    return current_job_mount && (current_task || current_request) ? state_for(current_job_mount)
                                                                  : NULL;
}

/* The module's state at the location; NULL if it has none, or if `location` is NULL. */
static void *interceptors_state(const struct site *site, const struct location_config *location,
                                const struct eg_module *module) {
    const struct interception *each =
        location && site->scopes.by_location ? site_interceptors_at(site, location) : NULL;
    while (each && each->module != module)
        each = each->next;
    return each ? each->state : NULL;
}

void *eg_state(eg_request *req) {
    RESOLVE(req, NULL);
    if (!req)
        return current_job_mount ? current_job_mount->state : NULL;
    GUARD(req);
    if (req->provider_location)
        return interceptors_state(req->site, req->provider_location, req->stage_mount->module);
    return (*request_callers_mount(req))->state;
}

const void *eg_error_document_state(eg_request *req) {
    RESOLVE(req, NULL);
    GUARD(req);
    return interceptors_state(req->site, req->response.document, current_module);
}
