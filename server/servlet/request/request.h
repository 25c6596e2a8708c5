/* A request as handlers see it, free of the protocol that carried it. A protocol fills in the first
 * part, has the site route it, runs it on its executor, and sends the response that it then holds.
 */
#pragma once

#include "base/address.h"
#include "base/text.h"
#include "config/features/hosts/lookup.h"
#include "eagerd.h"
#include "executor/task.h"
#include "servlet/loader/site.h"
#include "servlet/message/headers.h"
#include "servlet/request/handle.h"

#include <stdatomic.h>

struct response_file {
    bool is_open, counted; /* the latter among the store's open files */
    int fd;
    off_t offset; /* of the next byte to send: in the file, or with `parts` in the body */
    struct file_part *parts; /* of eg_append_file_range, in the request's arena; or NULL */
    size_t part_count;
};

struct response {
    int status; /* 0 until it is set */
    struct headers headers;
    size_t header_bytes; /* what they take on the wire */
    const char *body;
    size_t body_size;
    bool is_streamed;           /* the head has left, and the body goes through the async context */
    struct response_file *file; /* if the body is there instead */
    const struct location_config *document; /* of the ErrorDocument file that it is; or NULL */
    bool is_custom;    /* a module has set it, and not by eg_error or eg_redirect */
    bool is_finalized; /* the interceptors have had it; a protocol adds no Server or X-Request-Id */
};

/* Whether it gets a Content-Length, and which. */
static inline bool response_has_length(const struct response *response) {
    return response->status != 204 && response->status != 304 &&
           (!response->is_streamed || response->status == 205);
}

static inline size_t response_length(const struct response *response) {
    return response->status == 205 ? 0 : response->body_size;
}

/* One for each forward. */
struct forwarding {
    unsigned count;                   /* of the calls of eg_forward */
    char peer_text[INET6_ADDRSTRLEN]; /* in place of the request's, which a module may still hold */
};

struct cleanup {
    void (*function)(void *data);
    void *data;
    struct eg_mount *mount; /* of the filter or the handler that added it */
    struct cleanup *next;
};

struct parameter {
    const char *name, *value;
};

struct parameters {
    struct parameter *items;
    size_t count;
    bool is_sorted; /* by name, and then as they came */
};

/* Why a handler is asked to give up. */
enum {
    GIVE_UP_CLIENT_LEFT = 1,
    GIVE_UP_DRAIN_ENDS = 2,
    GIVE_UP_TIMED_OUT = 4,
    GIVE_UP_ANSWERED = 8, /* the server has ended the response */
    CANNOT_RESPOND = GIVE_UP_CLIENT_LEFT | GIVE_UP_TIMED_OUT | GIVE_UP_ANSWERED,
};

enum {
    MAX_ADOPTED_ID_BYTES = 64,
    REQUEST_ID_BYTES = MAX_ADOPTED_ID_BYTES + 1,
};

struct eg_request {
    /* From the protocol; constant once the request is submitted. The strings are NULL in a request
     * that was refused before they were known. */
    const char *method, *target, *protocol;
    const char *path;  /* decoded and normalised, or "*" */
    const char *query; /* as sent, without the '?'; NULL if there is none */
    size_t path_size;
    bool extension_method, is_secure;
    struct headers headers;
    union address peer;
    bool from_own_address;    /* it is the address that the peer connected to, if the config asks */
    struct host_key host_key; /* its connection's */
    uint64_t number;          /* unique in this process */
    struct handle_slot *slot;

    /* From phases_route. Constant too, but for eg_forward: see `before_forward`. */
    eg_request *handle;     /* what modules get */
    const char *asked_path; /* `path`, as it was before any eg_forward; or NULL if there was none */
    struct site *site;
    const struct host_config *host; /* a protocol may set the one for a request without Host */
    const struct location_config *location;
    struct eg_mount *mount;
    const struct route *route; /* NULL if the server answers by itself */
    struct executor *executor;
    struct eg_mount *filter_mounts; /* as config.filters */
    bool needs_provider;            /* to let it in, before any filter */
    const char *adopted_id;         /* with no NUL; or NULL */
    size_t adopted_id_size;
    const struct eg_request *original;       /* itself, also in a stand-in's copy; or NULL */
    const struct interception *interception; /* the first of its location's, or NULL */
    union address proxy;                     /* the connection's peer, if is_forwarded */
    bool is_forwarded, is_never_local;       /* by eg_set_peer, which also changes `peer` */
    bool client_is_unknown;                  /* likewise; `peer` is then a proxy */
    bool proxy_is_own_address;               /* from_own_address, before that */

    struct task task;
    _Atomic bool has_crashed; /* any thread; no module's hook may see it again */
    _Atomic unsigned give_up; /* any thread */
    bool reported_stuck;      /* under the executor's lock */

    const char *_Atomic user; /* any thread; it points into the arena */
    _Atomic bool is_admitted; /* any thread; a module's provider has let it in at its location */

    /* Any thread. The fields above `task` as they were before any eg_forward, or NULL. */
    const struct eg_request *_Atomic before_forward;

    const struct async_ops *async_ops;
    _Atomic int64_t suspended_until_us; /* any thread; 0 unless it is suspended */

    /* Set on the handler's thread, before any other can have the request. */
    struct async_context *async; /* once it streams or is suspended */
    pthread_mutex_t *guard;      /* once it is suspended */

    /* The rest belongs to whichever thread has the request, or its guard. */
    struct arena arena;
    struct body body;
    size_t body_read; /* by eg_read */
    struct response response;
    struct response_file file; /* apart, since a response can be replaced */
    struct parameters path_parameters, query_parameters;
    _Atomic uint64_t header_mark; /* for headers_find_near */
    struct form *form;            /* NULL until it is asked for */
    struct cleanup *cleanups;
    struct attribute *attributes;
    struct eg_mount *stage_mount;    /* of the filter or the handler that is running */
    struct headers inherited;        /* what the response had when that began */
    unsigned stage;                  /* how many of those have begun */
    bool may_call_next, may_replace; /* what that filter may do now */
    struct forwarding *forwarding;   /* NULL until eg_forward */
    const struct location_config *provider_location; /* whose provider is running; or NULL */
    bool provider_precedes_body, is_arriving, is_in_head_hook;
    struct refusal error; /* of the last eg_error */
    const char *misuse;   /* why the last call that failed did, for the log */
    char id[REQUEST_ID_BYTES], peer_text[INET6_ADDRSTRLEN]; /* filled in when first asked for */
};

/* The request whose handler this thread is in, or NULL. An async callback has a stand-in for its
 * own. */
extern _Thread_local struct eg_request *current_request;

static inline struct eg_request *request_of(struct task *task) {
    return container_of(task, struct eg_request, task);
}

/* For a thread that looks at a request while its handler may be running: under the executor's lock,
 * or once RunTimeout has passed. Only the fields above `task` may be read from the result. */
static inline const struct eg_request *request_as_submitted(const struct eg_request *request) {
    const struct eg_request *copy = request->before_forward;
    return copy ? copy : request;
}

/* By the route that the request came to, whichever it has been forwarded to. */
static inline bool request_has_streamed_body(const struct eg_request *request) {
    return request_as_submitted(request)->route->is_streamed;
}

/* Where eg_peer keeps its result. It is "" until that is asked for. */
static inline char *request_peer_text(struct eg_request *request) {
    return request->forwarding ? request->forwarding->peer_text : request->peer_text;
}

static inline pthread_mutex_t *request_lock(const struct eg_request *request) {
    if (request->guard)
        pthread_mutex_lock(request->guard);
    return request->guard;
}

static inline void request_unlock(pthread_mutex_t *const *guard) {
    if (*guard)
        pthread_mutex_unlock(*guard);
}

/* Opens each eg_ function that touches what is not constant. It keeps other threads from a
 * suspended request until the block ends, and may be nested. No loop ever takes it. */
#define GUARD(request)                                                                             \
    pthread_mutex_t *const held_guard __attribute__((cleanup(request_unlock), unused)) =           \
        request_lock(request)

/* When the process's drain asks handlers to give up; INT64_MAX until one begins. Any thread. */
extern _Atomic int64_t drain_give_up_us;

/* Chooses this process's part of the ids. Call it before the first request. */
void request_ids_seed(void);
void request_adopt_id(struct eg_request *request);
/* Any thread. */
void request_add_id(const struct eg_request *request, struct text *text);
/* For a task that no request has caused. */
void request_add_task_id(uint64_t number, struct text *text);

/* For a request that has its host. The name that it asked for, tidied into `memory`, else the
 * host's. */
const char *request_server_name(const struct eg_request *request,
                                char memory[MAX_HOST_NAME_BYTES + 1]);
/* That of the host's ServerName, else its host key's. */
unsigned request_server_port(const struct eg_request *request);

/* The value at `index` among those of that name, or NULL. The first call may sort them, so none
 * may be added after it. */
const char *parameters_find(struct parameters *parameters, const char *name, size_t index);
/* Decodes the path parameters and the query. False when memory runs out. */
bool request_decode_parameters(struct eg_request *request);
/* Adds the pairs of a query or of a urlencoded form. False when memory runs out. */
bool request_decode_pairs(struct eg_request *request, const char *text,
                          struct parameters *parameters);

/* Where the calling module's mount is kept. A suspended request has a second place for other
 * threads, because filters are still returning on the handler's thread. */
struct eg_mount **request_callers_mount(struct eg_request *request);
/* Runs those that were added after `earlier`; with NULL, all. */
void request_run_cleanups(struct eg_request *request, const struct cleanup *earlier);

/* Notes why a call fails, for the log, and returns `error`. */
static inline int request_misused(struct eg_request *request, int error, const char *why) {
    GUARD(request);
    request->misuse = why;
    return error;
}
