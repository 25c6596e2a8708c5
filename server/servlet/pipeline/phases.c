/* The phases of a request, from its parsed head to its handler. */
#include "servlet/pipeline/phases.h"

#include "http/over_limit.h"
#include "servlet/output/error_response.h"
#include "servlet/output/finalize.h"
#include "servlet/pipeline/access.h"
#include "servlet/pipeline/chain.h"
#include "servlet/pipeline/no_route.h"
#include "servlet/pipeline/redirects.h"
#include "servlet/request/peer.h"
#include "servlet/request/require.h"

/* A request passes down the list twice: on a dispatcher's loop, where nothing may block, and then
 * on a worker. Each call of eg_forward is one more pass, on that worker. */
enum pass_kind {
    LOOP = 1,
    WORKER = 2,
    FORWARD = 4,
    ADMIT = 8,   /* an extra pass on a worker, to let a client in before it sends a large body */
    REFUSE = 16, /* in place of all others, to find the settings for a refusal of the front's */
};

/* The phases in order, each with the passes that run it. A phase returns true to go on, or gives
 * the request its response and returns false. To add one, write its function and list it here.
 * It refuses a request by response_refuse, which keeps the connection open. */
#define PHASES(PHASE)                                                                              \
    PHASE(choose_host, LOOP | REFUSE)                                                              \
    PHASE(locate, LOOP | FORWARD | REFUSE)                                                         \
    PHASE(identify, LOOP | REFUSE)                                                                 \
    PHASE(run_arrive_hooks, LOOP | FORWARD | REFUSE)                                               \
    PHASE(check_tls_host, LOOP)                                                                    \
    PHASE(answer_options_star, LOOP)                                                               \
    PHASE(redirect_before_access, LOOP | FORWARD)                                                  \
    PHASE(check_access, LOOP | FORWARD)                                                            \
    PHASE(redirect_after_access, LOOP | FORWARD)                                                   \
    PHASE(choose_route, LOOP | FORWARD | REFUSE)                                                   \
    PHASE(choose_executor, LOOP | REFUSE)                                                          \
    PHASE(limit_body, FORWARD) /* the dispatcher does this for the first path */                   \
    PHASE(decode_parameters, WORKER | FORWARD | ADMIT)                                             \
    PHASE(ask_providers, WORKER | FORWARD | ADMIT)                                                 \
    PHASE(run_filters_and_handler, WORKER) /* eg_forward runs them too, after its pass */

/* What the phases of one pass share. */
struct pass {
    struct site *site;
    struct eg_request *request;
    const struct host_config *handshake_host;    /* the host that SNI chose; NULL without TLS */
    const struct location_config *last_location; /* before a forward; or NULL */
    const struct route *route;                   /* the module's route for the path; or NULL */
};

/* ---- The phases. They are inline, so that a pass compiles to one function. ---- */

static inline bool choose_host(struct pass *pass) {
    struct eg_request *request = pass->request;
    request->host = config_host_of_request(
        pass->site->config, request->host_key, request->host,
        request->host_key.group ? headers_find(&request->headers, "Host", 0) : NULL);
    return true;
}

/* Finds the <Location>, and the route that its mount has for the method and the path. */
static inline bool locate(struct pass *pass) {
    struct eg_request *request = pass->request;
    if (request->path[0] == '*') {
        request->location = &request->host->locations[0];
        return true;
    }
    request->location = host_locate(request->host, request->path, request->path_size);
    const struct eg_mount *mount = site_mount_at(pass->site, request->location);
    if (mount)
        pass->route = router_match(&mount->router, request->method, request->extension_method,
                                   mount_path_below(mount, request->path));
    return true;
}

/* Gives the request its handle for the modules. */
static inline bool identify(struct pass *pass) {
    struct eg_request *request = pass->request;

    request->original = request;
    request->handle = handle_issue(request->slot, pass->route ? pass->route->handle_name : 0);
    return true;
}

static inline bool run_arrive_hooks(struct pass *pass) {
    struct eg_request *request = pass->request;
    if (!pass->site->scopes.by_location || request->location == pass->last_location ||
        request->skips_hooks)
        return true;
    peer_reset(request); /* undoes what the hooks of the last location did */
    request->interception = site_interceptors_at(pass->site, request->location);
    BIND_HANDLE(request);
    request->is_arriving = true;
    for (const struct interception *each = request->interception; each; each = each->next) {
        current_module = each->module;
        if (each->interceptor->arrive)
            each->interceptor->arrive(current_handle.handle, each->state);
    }
    request->is_arriving = false;
    current_module = NULL;
    return true;
}

static inline bool check_tls_host(struct pass *pass) {
    const struct host_config *named = pass->handshake_host;
    if (!named || tls_has_same_rules(&named->tls, &pass->request->host->tls))
        return true;
    response_refuse(pass->request,
                    (struct refusal){421, "this host has other TLS versions or ciphers than the "
                                          "one that the handshake named (SNI)"});
    return false;
}

/* "OPTIONS *" asks about the server as a whole. */
static inline bool answer_options_star(struct pass *pass) {
    if (pass->request->path[0] != '*')
        return true;
    pass->request->response.status = 200;
    return false;
}

static inline bool redirect_before_access(struct pass *pass) {
    const struct redirect *redirect =
        pass->site->config->has_redirects ? redirect_find_before_access(pass->request) : NULL;
    if (redirect)
        redirect_answer(pass->request, redirect);
    return !redirect;
}

/* By the built-in providers. A module's provider may block, so it waits for ask_providers. */
static inline bool check_access(struct pass *pass) {
    enum access access = access_judge(pass->request);
    pass->request->needs_provider = access == ACCESS_UNDECIDED;
    return access != ACCESS_DENIED;
}

static inline bool redirect_after_access(struct pass *pass) {
    const struct redirect *redirect =
        pass->site->config->has_redirects ? redirect_find_after_access(pass->request) : NULL;
    if (!redirect)
        return true;
    if (pass->request->needs_provider) {
        pass->route = NULL; /* no_route redirects, once a provider has let the client in */
        return true;
    }
    redirect_answer(pass->request, redirect);
    return false;
}

/* A request that no route takes is answered at once, unless filters or providers must see it. */
static inline bool choose_route(struct pass *pass) {
    struct eg_request *request = pass->request;
    if (!pass->route && request->location->filters.chain.count == 0 && !request->needs_provider) {
        no_route_answer(request);
        return false;
    }
    request->mount =
        pass->route ? site_mount_at(pass->site, request->location) : &pass->site->core_mount;
    request->route = pass->route ? pass->route : &no_route;
    return true;
}

static inline bool choose_executor(struct pass *pass) {
    struct eg_request *request = pass->request;
    request->executor = pass->site->executors[mount_executor(request->mount, request->location)];
    return true;
}

static inline bool limit_body(struct pass *pass) {
    struct eg_request *request = pass->request;
    int64_t limit = request->location->limits.body;
    if (limit <= 0 || request->body.size <= (uint64_t)limit)
        return true;
    response_refuse(request, body_too_large(&request->arena, limit));
    return false;
}

/* A request that is admitted already has been through this phase and the next, in an ADMIT pass. */
static inline bool decode_parameters(struct pass *pass) {
    if (pass->request->is_admitted || request_decode_parameters(pass->request))
        return true;
    response_refuse(pass->request, OUT_OF_MEMORY);
    return false;
}

static inline bool ask_providers(struct pass *pass) {
    struct eg_request *request = pass->request;
    return !request->needs_provider || request->is_admitted || access_ask_providers(request);
}

/* One phase, because each filter calls the next, and the last calls the handler. */
static inline bool run_filters_and_handler(struct pass *pass) {
    chain_run_next(pass->request);
    return true;
}

/* ---- The passes ---- */

/* False if a phase has ended the pass. `kind` is a constant, so its tests cost nothing. */
static inline __attribute__((always_inline)) bool run_pass(enum pass_kind kind, struct pass pass) {
#define RUN(phase, kinds) (!(kind & (kinds)) || phase(&pass)) &&
    return PHASES(RUN) true;
#undef RUN
}

void phases_route(struct eg_request *request) {
    run_pass(LOOP, (struct pass){
                       .site = request->site, .request = request, .handshake_host = request->host});
}

void phases_prepare_refusal(struct eg_request *request, bool has_good_head) {
    struct pass pass = {.site = request->site, .request = request};
    if (has_good_head)
        run_pass(REFUSE, pass);
    else
        choose_host(&pass);
}

static void enter_worker(struct eg_request *request) {
    handle_open(request);
    current_request = request;
}

static void leave_worker(struct eg_request *request) {
    if (!request->guard)
        handle_close(request);
    current_request = NULL;
    current_module = NULL;
}

/* trace/symbols.c cuts stacks at this name, at run_filters_and_handler and at chain_run_next. */
void phases_handle(struct task *task) {
    struct eg_request *request = request_of(task);
    BIND_HANDLE(request);
    enter_worker(request);
    run_pass(WORKER, (struct pass){.site = request->site, .request = request});
    if (!request->guard) /* a suspended request is completed after eg_finish */
        request_complete(request);
    leave_worker(request);
}

void phases_admit(struct task *task) {
    struct eg_request *request = request_of(task);
    BIND_HANDLE(request);
    enter_worker(request);
    if (!run_pass(ADMIT, (struct pass){.site = request->site, .request = request}))
        request_complete(request);
    leave_worker(request);
}

bool phases_forward(struct eg_request *request) {
    struct pass pass = {
        .site = request->site, .request = request, .last_location = request->location};
    request->route = NULL;
    request->needs_provider = false;
    request->is_admitted = false;
    bool goes_on = run_pass(FORWARD, pass);
    if (!request->route) {
        request->mount = &pass.site->core_mount;
        request->route = &no_route;
    }
    return goes_on;
}
