/* A request as handlers see it. A dispatcher fills in the first fields, calls phases_route, submits
 * the request to its executor, and sends the resulting response. */
#pragma once

#include "base/address.h"
#include "base/text.h"
#include "config/features/hosts/lookup.h"
#include "eagerd.h"
#include "executor/task.h"
#include "http/heads.h"
#include "http/status_codes.h"
#include "servlet/bodies/body.h"
#include "servlet/bodies/large_body.h"
#include "servlet/files/cache.h"
#include "servlet/files/version.h"
#include "servlet/loader/site.h"
#include "servlet/request/handle.h"

#include <stdatomic.h>

/* Text, and then bytes of the file. */
struct file_part {
    const char *text;
    size_t text_size;
    off_t offset;
    size_t size;
};

/* A file that the request has found or been given. It is in the arena. */
struct source_file {
    eg_file found; /* what a module sees */
    struct file_version version;
    int fd;                             /* or -1 */
    const char *bytes;                  /* all of them and a NUL, in `copy`; or NULL */
    struct cache_entry *copy, *encoded; /* held until the request is freed; or NULL */
    struct source_file *next;
};

struct response_file {
    struct source_file *source;
    bool is_kept;       /* see file_keep */
    const char *coding; /* the Content-Encoding that a found file was sent with; or NULL */
    off_t offset;       /* of the next byte to send: in the file, or with `parts` in the body */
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
    struct response_file *file; /* the body, if that is a file; or NULL */
    const struct location_config *document; /* the location of an ErrorDocument file; or NULL */
    bool is_custom;    /* set by a module, other than by eg_error or eg_redirect */
    bool is_finalized; /* the head hooks have run; a protocol adds no Server or X-Request-Id */
};

/* Made anew by each eg_forward. */
struct forwarding {
    unsigned count;                   /* forwards so far */
    char peer_text[INET6_ADDRSTRLEN]; /* a module may still hold the earlier text */
};

struct cleanup {
    void (*function)(void *data);
    void *data;
    struct eg_mount *mount; /* of the filter or the handler that added the cleanup */
    struct cleanup *next;
};

struct parameter {
    const char *name, *value;
};

struct parameters {
    struct parameter *items;
    size_t count;
    bool is_sorted; /* by name, and then in the order of arrival */
};

/* Why a handler is asked to give up. With any of these, it can no longer respond. */
enum {
    GIVE_UP_CLIENT_LEFT = 1,
    GIVE_UP_TIMED_OUT = 2,
    GIVE_UP_ANSWERED = 4, /* the server has ended the response */
};

struct eg_request {
    /* Set by the dispatcher, and constant once the request is submitted, except that eg_forward
     * replaces the path and the query. The strings are NULL in a request that was refused before
     * they were known. */
    const char *method, *target, *protocol;
    const char *path;  /* decoded and normalised, or "*" */
    const char *query; /* as sent, without the '?'; NULL if there is none */
    size_t path_size;
    bool extension_method, is_secure;
    struct headers headers;
    union address peer;
    bool from_own_address;    /* `peer` equals the local address; set only if the config needs it */
    struct host_key host_key; /* of the connection */
    uint64_t number;          /* unique in its front */
    const char *id;
    bool skips_hooks;        /* since one has crashed on this request before */
    struct channel *channel; /* that it came by */
    struct site *site;
    struct handle_slot *slot;

    /* Set by phases_route. Constant too, except that eg_forward changes them: see
     * `before_forward`. */
    eg_request *handle;             /* what modules get */
    const char *asked_path;         /* `path` before any eg_forward; NULL without one */
    const struct host_config *host; /* the dispatcher presets the host that SNI chose */
    const struct location_config *location;
    struct eg_mount *mount;
    const struct route *route; /* NULL if the server answers by itself */
    struct executor *executor;
    bool needs_provider;                     /* a module's provider must decide on access */
    const struct eg_request *original;       /* itself, even in a copy; or NULL */
    const struct interception *interception; /* the location's first interceptor, or NULL */
    union address proxy;                     /* the connection's peer, if is_forwarded */
    bool is_forwarded, is_never_local;       /* set by eg_set_peer, which also changes `peer` */
    bool client_is_unknown;                  /* set by eg_set_peer; `peer` is then a proxy */
    bool proxy_is_own_address;               /* `from_own_address` before eg_set_peer */

    struct task task;
    _Atomic bool has_crashed; /* any thread */
    _Atomic bool is_paced;    /* any thread; see dispatch_has_paced_requests */
    _Atomic unsigned give_up; /* any thread */
    bool reported_stuck;      /* under the executor's lock */

    const char *_Atomic user; /* any thread; it points into the arena */
    _Atomic bool is_admitted; /* any thread; a module's provider has granted access */

    /* Any thread. The fields above `task` as they were before any eg_forward, or NULL. */
    const struct eg_request *_Atomic before_forward;

    /* Any thread. The response's headers when the last stage began, or NULL if it had none. */
    const struct headers *_Atomic filters_headers;
    const struct async_ops *async_ops;
    _Atomic int64_t suspended_until_us; /* any thread; 0 unless it is suspended */

    /* Set on the handler's thread, before any other thread can use the request. */
    struct async_context *async; /* NULL until the request streams or is suspended */
    pthread_mutex_t *guard;      /* NULL until the request is suspended; see GUARD */

    /* Only the thread that runs the request, or holds its guard, may touch the rest. */
    struct arena arena;
    struct body body;
    size_t body_read; /* by eg_read */
    struct response response;
    struct large_body *large_bodies;
    struct source_file *source_files;
    struct response_file file; /* outside `response`, which can be replaced */
    struct parameters path_parameters, query_parameters;
    _Atomic uint64_t header_mark; /* for headers_find_near */
    struct form *form;            /* NULL until it is asked for */
    struct cleanup *cleanups;
    struct attribute *attributes;
    struct eg_mount *stage_mount;    /* of the filter or the handler that is running */
    struct headers inherited;        /* the response's headers when that stage began */
    unsigned stage;                  /* how many filters and handlers have begun */
    bool may_call_next, may_replace; /* whether the stage may call eg_next, or respond anew */
    struct forwarding *forwarding;   /* NULL until eg_forward */
    const struct location_config *provider_location; /* whose provider is running; or NULL */
    bool provider_precedes_body, is_arriving, is_in_head_hook;
    struct refusal error;             /* of the last eg_error */
    const char *misuse;               /* why the last failed eg_ call failed, for the log */
    char peer_text[INET6_ADDRSTRLEN]; /* filled in when first asked for */
};

/* The request whose handler this thread is in, or NULL. In an async callback it is a substitute: a
 * copy of the request's constant fields. */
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

/* Goes by the route that the request first came to, even after eg_forward. */
static inline bool request_has_streamed_body(const struct eg_request *request) {
    return request_as_submitted(request)->route->is_streamed;
}

/* The buffer for eg_peer's result. It holds "" until eg_peer is called. */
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

/* Put this at the start of each eg_ function that touches a field that is not constant. It locks a
 * suspended request until the block ends, and may be nested. A loop never takes this lock. */
#define GUARD(request)                                                                             \
    pthread_mutex_t *const held_guard __attribute__((cleanup(request_unlock), unused)) =           \
        request_lock(request)

/* When the drain asks handlers and tasks to give up, and when it asks those of paced requests.
 * INT64_MAX while it does not. Any thread. */
extern _Atomic int64_t drain_give_up_us, paced_give_up_us;

/* The name in the Host header, normalised into `memory`, or else the virtual host's own name. The
 * request must have its host. */
const char *request_server_name(const struct eg_request *request,
                                char memory[MAX_HOST_NAME_BYTES + 1]);
/* The port of the host's ServerName, or else the port that the client connected to. */
unsigned request_server_port(const struct eg_request *request);

/* The value at `index` among the parameters of that name, or NULL. The first call may sort the
 * parameters, so none may be added afterwards. */
const char *parameters_find(struct parameters *parameters, const char *name, size_t index);
/* Decodes the path parameters and the query. False when memory runs out. */
bool request_decode_parameters(struct eg_request *request);
/* Adds the pairs of a query or of a urlencoded form. False when memory runs out. */
bool request_decode_pairs(struct eg_request *request, const char *text,
                          struct parameters *parameters);

/* Where the calling module's mount is kept. A suspended request has a second place for other
 * threads, because filters are still returning on the handler's thread. */
struct eg_mount **request_callers_mount(struct eg_request *request);
/* Runs the cleanups that were added after `earlier`; with NULL, all of them. */
void request_run_cleanups(struct eg_request *request, const struct cleanup *earlier);

/* Notes why a call fails, for the log, and returns `error`. */
static inline int request_misused(struct eg_request *request, int error, const char *why) {
    GUARD(request);
    request->misuse = why;
    return error;
}
