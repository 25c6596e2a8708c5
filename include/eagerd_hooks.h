/* eagerd_hooks.h: for modules that extend the server itself. A handler never needs it.
 *
 * The rules of eagerd.h hold here too. A hook belongs to a module as a whole, not to a mount.
 * Register it from the module's start or init (else EG_ESTATE), with the eg_module pointer that
 * start was given. It lasts as long as the process serves. A registration that is refused with
 * EG_EINVAL fails the start or the reload with the cause, whatever the module returns. */
#ifndef EAGERD_HOOKS_H
#define EAGERD_HOOKS_H

#include <eagerd.h>

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Task wrappers ---- */

/* What an executor runs: a request with its filters, or a job's task with its `done`. */
typedef struct eg_task eg_task;

/* Code that runs around each task of an executor, for example to carry a tracing context from the
 * submitter to the worker. The callbacks run concurrently. Only `around` is required. */
typedef struct eg_wrapper {
    /* Called inside eg_submit, on the submitter's thread. What it returns is the task's context. */
    void *(*capture)(void);
    /* Called on the worker, and must call eg_task_run. It counts as part of the task, and may
     * block. `context` is NULL for a request and for a run of eg_repeat, which no module
     * submits. */
    void (*around)(eg_task *task, void *context);
    /* Frees a context that is not NULL. Called once, on any thread, after the task's `done`. It is
     * also called if the task never ran, but not if the task crashed. */
    void (*release)(void *context);
} eg_wrapper;

/* Registers the module's wrapper, for the executors whose TaskWrapper directive names it. EG_EINVAL
 * without an `around`, or if the module has a wrapper already. */
EG_API int eg_set_wrapper(eg_module *module, const eg_wrapper *wrapper);

/* Runs the remaining wrappers and the task. A wrapper cannot skip a task: if `around` returns
 * without this call, the server logs that and runs the task itself. EG_ESTATE on a second call, or
 * on another thread. */
EG_API int eg_task_run(eg_task *task);

/* The task's route or job as `eagerctl status` shows it, like "GET /notes/{id}" or "task purge at
 * /notes". The string lasts until fini. For the task's id, call eg_request_id(NULL). */
EG_API const char *eg_task_name(eg_task *task);

/* ---- A module's own thread pools ---- */

/* A setting of an <Executor> that the pool honours. It can be any number or duration that `eagerctl
 * set` can change. Durations are in milliseconds, and `off` is 0. */
typedef struct eg_pool_setting {
    const char *name;   /* like "MaxThreads"; NULL ends the table */
    long long fallback; /* the pool's default */
    long long min, max; /* within the server's own range; a max of 0 means the server's maximum */
} eg_pool_setting;

/* A pool's figures; leave unknown ones at 0. The server reports `submitted` as the sum of the six
 * task counts. */
typedef struct eg_pool_stats {
    long long threads, largest;                        /* now, and the most so far */
    long long active, queued;                          /* tasks now */
    long long completed, rejected, expired, cancelled; /* tasks since the process began */
} eg_pool_stats;

/* A thread pool that the module runs itself. The callbacks run on the main thread, so they must be
 * brief and must not wait for a task. None is called after a crash, or once the first fini has
 * begun. */
typedef struct eg_pool {
    const char *name; /* of an <Executor> section, which the config must have, even if empty */
    void *data;       /* passed to the callbacks; you still own it */
    /* Fills in `stats`, which is zeroed. */
    void (*read)(void *data, eg_pool_stats *stats);
    /* The settings that can be tuned; NULL if the pool is only reported. */
    const eg_pool_setting *settings;
    /* Gets all the values, in the order of `settings` and within their ranges: once after the last
     * init and before any traffic, and then after each change. */
    void (*tune)(void *data, const long long *values);
} eg_pool;

/* Registers the pool as the executor `pool->name`, to be reported and tuned like the others. The
 * server starts no threads for it and sends it no work, and refuses a setting that is not in its
 * table or is out of range. The module must drain the pool in its fini or stop.
 *
 * EG_EINVAL for a missing callback or a bad table; for a name that has no section, is "default" or
 * "admin", or is taken; and if the config asks for something that the pool cannot do. */
EG_API int eg_add_pool(eg_module *module, const eg_pool *pool);

/* ---- Providers for Require ---- */

/* An access check that `Require NAME [WORD]...` names: a row of eg_descriptor's `.providers`. It is
 * declared in a table, not registered by a call, so that `eagerd -t` knows it. `words` is
 * NULL-terminated, and lasts until stop has returned. */
typedef struct eg_provider {
    const char *name; /* case-insensitive, with no '.' or ':'; NULL ends the table */
    /* Returns 1 to grant access, or 0 if this line does not grant it. It may also return eg_error's
     * result, such as a 401, which is sent if no other line grants access. Any other result gives a
     * logged 500. It runs concurrently, on the request's worker before the filters, and may block.
     * It has no mount, so eg_thread_state returns NULL, and eg_state returns the state of the
     * module's interceptor or NULL. The headers, attributes and user that it sets are kept if it
     * returns 1. Setting a response, eg_read and eg_suspend return EG_ESTATE. */
    int (*allows)(eg_request *req, const char *const *words);
    /* Optional. Checks the words, and returns NULL or an error message, which the server copies at
     * once. It runs on the main thread before start, and also under -t. */
    const char *(*check)(const char *const *words);
} eg_provider;

/* Declares that the module's provider of that name does not read the body; eg_body then returns
 * EG_ESTATE in it. If all of a location's providers have declared this, they are asked before "100
 * Continue", and before the server receives a body of over 64 KiB or of unknown size. Such a
 * provider's cleanups always run as soon as it returns, so allocate its attributes with eg_alloc or
 * eg_format. EG_EINVAL if the module has no such provider. */
EG_API int eg_ask_before_body(eg_module *module, const char *provider);

/* Nonzero if Require lines have granted access, for a handler that refuses clients by default.
 * Lines that admit everybody do not count if they are inherited from outside the handler's mount,
 * such as "Require all granted" in <Location />. Any thread. */
EG_API int eg_has_require(eg_request *req);

/* ---- Mapping one path to another ---- */

/* Runs `mapper` for each request that has a route in the mount: after Require, and before the
 * location's filters. It is written like a filter, and calls eg_forward or eg_next. If it forwards,
 * the filters run only once, for the new path. Call it only from the mount's init (else
 * EG_ESTATE). */
EG_API int eg_set_mapper(eg_mount *mount, eg_handler mapper);

/* ---- Interceptors ---- */

/* A location whose interceptor state is being built. Valid for one call of a rule's `apply`. */
typedef struct eg_scope eg_scope;

/* A config directive of an interceptor (see eg_interceptor). It may be repeated. */
typedef struct eg_rule {
    const char *name;   /* letters and digits; NULL ends the table */
    const char *syntax; /* of its words, like "NAME VALUE" */
    /* Applies one config line to the state. `words` is NULL-terminated, and lasts until stop has
     * returned. Returns NULL or an error message, which the server copies at once and shows with
     * the file and the line. It runs on the main thread before start, and also under -t. It is
     * called for a line once for each state that the line applies to. */
    const char *(*apply)(eg_scope *scope, void *state, const char *const *words);
    int min_words, max_words; /* 0 counts as 1 */
    unsigned flags;           /* EG_SERVER_ONLY, EG_LOCATION_ONLY, EG_ADDS_UP */
    const char *help;         /* for eagerd -L */
} eg_rule;

/* Zeroed memory that lasts until stop has returned. Never NULL. */
EG_API void *eg_scope_alloc(eg_scope *scope, size_t size);

/* A printf-formatted string that lasts until stop has returned. Never NULL. */
EG_API char *eg_scope_format(eg_scope *scope, const char *format, ...) EG_PRINTF(2, 3);

/* Returns the path made absolute from ServerRoot, in eg_scope_alloc memory. A deploy fails at this
 * line unless the server can read the file. A respawn after a crash does not check, so the file may
 * be gone. */
EG_API const char *eg_scope_file(eg_scope *scope, const char *path);

/* How deeply the current line's section is nested: above 0, equal for the lines of one section, and
 * higher for an inner section. Use it to let an inner section's list replace an outer one's. */
EG_API size_t eg_scope_depth(eg_scope *scope);

/* Makes the current line a config error unless, in at least one location that it applies to, a
 * Require line names a provider of this module. */
EG_API void eg_scope_needs_require(eg_scope *scope);

typedef struct eg_subnet eg_subnet;

/* Parses an address range in the syntax of "Require ip", into eg_scope_alloc memory. Returns NULL
 * or an error message. */
EG_API const char *eg_scope_subnet(eg_scope *scope, const char *text, const eg_subnet **subnet);

/* Nonzero if `address` is an IP address in the range. Any thread. */
EG_API int eg_subnet_holds(const eg_subnet *subnet, const char *address);

/* Where an encoder puts its bytes. */
typedef struct eg_output eg_output;

/* Appends bytes to the encoder's output. EG_ENOMEM. */
EG_API int eg_output_add(eg_output *output, const void *data, size_t size);

typedef enum eg_flush {
    EG_FLUSH_NONE, /* more follows at once */
    EG_FLUSH_NOW,  /* the client must be able to decode all so far */
    EG_FLUSH_END,  /* the body ends with these bytes */
} eg_flush;

/* Transforms response bodies from handlers and filters, as gzip does: bodies in memory, files and
 * streams. The server frames the result. A response has at most one encoder: the first whose
 * `begin` accepts it. */
typedef struct eg_encoder {
    /* Called after every interceptor's `head`, and may call the same functions. Returns the `coder`
     * for `encode` and `end`, or NULL to leave the body alone. `size` is the body's size, or -1 for
     * a stream. It is also called for HEAD and for a 304, so that their headers can match. It never
     * runs on an event loop. */
    void *(*begin)(eg_request *req, const void *state, long long size);
    /* Encodes the next bytes, which may be none, and returns 0. Any other result gives a logged
     * 500, or cuts a stream. One thread at a time calls it, and never an event loop. */
    int (*encode)(void *coder, const void *data, size_t size, eg_flush flush, eg_output *output);
    /* Frees the coder, also if the body is unfinished. It may run on any thread and must not
     * block. */
    void (*end)(void *coder);
} eg_encoder;

/* For an encoder's `begin`: declares that the output depends only on the body and on `variant`,
 * such as a level of compression. The server may then cache the output for a file, and call `end`
 * with no `encode`, so put off any costly setup until `encode`. EG_ESTATE outside `begin`. */
EG_API int eg_allow_cached_output(eg_request *req, unsigned variant);

/* An interceptor acts on every request that its directives cover, with no SetHandler or Filter.
 * Each location that a directive of `rules` applies to gets a *state*: `state_size` zeroed bytes,
 * to which the lines are applied from the outermost section to the innermost. The state is constant
 * afterwards. The hooks are called only for locations that have a state, concurrently, and in the
 * order of LoadModule. Every callback is optional.
 *
 * `arrive` and `head` may run on an event loop, so they must not block. They may read the request's
 * line, headers, peer and id, and call eg_alloc, eg_format and eg_log. */
typedef struct eg_interceptor {
    const eg_rule *rules;
    size_t state_size;

    /* Checks a finished state. Returns NULL, or an error message to show at the state's last
     * line. */
    const char *(*check)(const void *state);
    /* Like `check`, for a location whose Require line names one of the module's providers. The
     * error is shown at that line. The state is all zero if no rule applies to the location. */
    const char *(*check_required)(const void *state);

    /* Called once the request's headers are read, before Require. It may call eg_set_peer. After
     * eg_forward to another location it is called for that location, with the connection's peer. */
    void (*arrive)(eg_request *req, const void *state);
    /* Called once the response is final, whether a handler or the server made it. It may call
     * eg_response, and read and set the response's headers, which include Server and X-Request-Id.
     * A result other than 0 is logged, and turns a handler's response into 500. For a request too
     * malformed to have a location, the state is that of "/", and its method, path and target may
     * be "". */
    int (*head)(eg_request *req, const void *state);
    const eg_encoder *encoder;
} eg_interceptor;

/* Declares that a proxy forwarded the request for the client at that IP address. eg_peer, Require
 * and the logs then use that address. NULL means that the client's address is unknown: eg_peer does
 * not change, but the request is no longer local and matches no "Require ip". This call never makes
 * a remote request local. Call it only from `arrive` (else EG_ESTATE). EG_EINVAL if `address` is
 * not an IP address; nothing changes then. */
EG_API int eg_set_peer(eg_request *req, const char *address);

/* Nonzero once eg_set_peer has succeeded. Any thread. */
EG_API int eg_is_forwarded(eg_request *req);

/* The name of a header that reveals a proxy, such as "X-Forwarded-For" or "Via"; NULL if the
 * request has none. Any thread. */
EG_API const char *eg_proxy_header(eg_request *req);

/* For use in `head`. If the response is an ErrorDocument's file, returns the module's state at that
 * file's location; else NULL. If the request's own location has no state, `head` is called with
 * this state. */
EG_API const void *eg_error_document_state(eg_request *req);

/* Nonzero if the response is an error page or a redirect that the server generated, either by
 * itself or for eg_error or eg_redirect. */
EG_API int eg_response_is_stock(eg_request *req);

/* ---- The server's figures ---- */

/* Returns the report of `eagerctl status --json` for this process, with `requests` added, as JSON
 * text that the caller frees. It never waits for a handler, and waits at most 250 ms for the
 * supervisor. Once the process has drained, it returns the final figures. NULL if out of memory,
 * before the process serves, inside an eg_pool callback, and in the test kit. Any thread. It waits
 * for the eg_pool callbacks, so do not hold a lock that they take. */
EG_API char *eg_status_report(void);

/* Nonzero once the whole server is stopping, from the start of GracefulShutdownDelay on. A reload
 * does not count. Any thread. */
EG_API int eg_is_stopping(void);

/* ---- Options of collectors, notifiers and config centres ---- */

/* An OPTION=VALUE that a Collect, Notify or ConfigCentre line may have. Any value may be given as
 * env:VARIABLE or file:PATH. */
typedef struct eg_option {
    const char *name; /* letters, digits and '-', case-insensitive; NULL ends the table */
    unsigned flags;   /* EG_REQUIRED, EG_SECRET */
    const char *help; /* for eagerd -L */
} eg_option;

/* The options of one line. */
typedef struct eg_options eg_options;

/* The option's value, which is never empty; NULL if the line does not give the option. The string
 * lasts until the callback returns. Any thread. */
EG_API const char *eg_option_value(const eg_options *options, const char *name);

/* ---- Collectors ---- */

/* What a collector is given. Only the server creates it, and later versions may append fields. */
typedef struct eg_sample {
    const char *status;   /* as from eg_status_report */
    const char *previous; /* the last call's `status`; at first NULL, meaning all counters 0 */
    /* Whole lines written here go to the file of the option `log`, once the call has returned. The
     * server opens and rotates the file like an access log. NULL without that option. */
    FILE *log;
} eg_sample;

/* Exports the server's figures periodically, for `Collect TYPE [OPTION=VALUE]...`. It is a row of
 * eg_descriptor's `.collectors`. */
typedef struct eg_collector {
    const char *type; /* like an option's name; NULL ends the table */
    /* May be NULL. The server handles `every`, and also `log` if this table lists it. */
    const eg_option *options;
    /* Optional. Checks the options, and returns NULL or an error message, which must hold no
     * secret. The server copies it at once. It runs on the main thread before start, and also under
     * -t. */
    const char *(*check)(const eg_options *options);
    /* Called on this Collect line's own thread: once in each period, and a last time when the
     * process has drained, before any fini. It may block, but if it is still running a second after
     * the drain, the process exits without fini or stop. */
    void (*collect)(const eg_sample *sample, const eg_options *options);
} eg_collector;

/* ---- Notifiers ---- */

/* An alarm or a notice for operators. The strings are plain UTF-8 text, never NULL, and can hold
 * text from clients. Only the server creates this struct, and later versions may append fields. */
typedef struct eg_alarm {
    const char *kind;     /* like "capacity" or "crash"; "test" for eagerctl alarm-test */
    const char *state;    /* "raised", "lasting", "cleared", or "notice" for a single event */
    const char *executor; /* "" if it concerns the whole server */
    const char *title;    /* one line, which names the host, the executor, the kind and the state */
    const char *text;     /* the figures and the busiest routes: lines, 4 KiB at most */
    long long time_ms;    /* since 1970 */
} eg_alarm;

enum {
    EG_ANSWER_BYTES = 256
};

/* All alarms since the last delivery. Later versions may append fields. */
typedef struct eg_message {
    const char *id;                /* 32 hex digits; unchanged when this message is retried */
    const char *host;              /* the machine's name */
    const eg_alarm *const *alarms; /* oldest first */
    size_t count;                  /* from 1 to 101 */
    int timeout_ms;                /* the process is killed one second after this */
    /* The notifier fills this in with the receiver's answer, or with why the receiver could not be
     * reached. It is logged and shown, with any part of a secret masked. */
    char answer[EG_ANSWER_BYTES];
} eg_message;

/* Tells the server that the receiver refused a request, perhaps for its content, as with HTTP 400.
 * Returns EG_EINVAL. If `send` returns that, the server tries smaller and plainer messages, so that
 * one alarm cannot hold up the others. `send` may instead try another request first; each refused
 * request counts toward `per-minute`. Call it only on the thread that runs `send`. */
EG_API int eg_message_refused(eg_message *message);

/* Tells the server that the receiver asks for a pause, as with HTTP's Retry-After. If `send` fails,
 * the server waits that long, up to 10 minutes. Call it only on the thread that runs `send`. */
EG_API void eg_message_retry_after(eg_message *message, long long ms);

/* Delivers alarms, for `Notify NAME TYPE [OPTION=VALUE]...`. It is a row of eg_descriptor's
 * `.notifiers`. The server does the queueing, rate limiting, merging and retrying. */
typedef struct eg_notifier {
    const char *type; /* like an option's name; NULL ends the table */
    /* May be NULL. The server handles `timeout`, `per-minute`, `executors` and `kinds` itself. */
    const eg_option *options;
    /* Like eg_collector's `check`, and also called before each send. A generation never reads a
     * notifier's secrets, so in that process a value from env: or file: is "". */
    const char *(*check)(const eg_options *options);
    /* Delivers the message and returns 0; any other result causes a retry. Each call runs in its
     * own process, as User, with only this module loaded and without start or init. So it may
     * block, and it works even while the server cannot serve. */
    int (*send)(eg_message *message, const eg_options *options);
    int per_minute; /* the receiver's rate limit; 0 means 60 */
} eg_notifier;

/* ---- Config centres ---- */

enum {
    EG_VALUE_BYTES = 256 << 10
};

/* A connection to a config centre, such as etcd. Only the server creates this struct, and later
 * versions may append fields. */
typedef struct eg_watch {
    const char *address; /* one of the ConfigCentre line's addresses */
    const char *key;
    int timeout_ms;               /* for connecting and reading the key */
    int every_ms;                 /* how often to read the key even with no sign of a change */
    char answer[EG_ANSWER_BYTES]; /* why `watch` failed; handled like eg_message's */
} eg_watch;

/* Tells the server the key's current value, changed or not. Pass a NULL `value` only if the centre
 * says that the key does not exist, never for a failure. If `size` is above EG_VALUE_BYTES, the
 * value is refused unread. `version` is text for display, cut at 64 bytes, or NULL. Both are
 * copied. So that a loop cannot flood the centre, a call blocks until 100 ms after the previous
 * one. Call it only on the thread that runs `watch`. */
EG_API void eg_watch_report(eg_watch *watch, const void *value, size_t size, const char *version);

/* Tells the server that this address asks for a pause, as with HTTP's Retry-After. Once `watch` has
 * returned, the server avoids the address for that long, up to 10 minutes. Call it only on the
 * thread that runs `watch`. */
EG_API void eg_watch_retry_after(eg_watch *watch, long long ms);

/* Watches a key in a config centre, for `ConfigCentre NAME ADDRESS KEY [OPTION=VALUE]...`. It is a
 * row of eg_descriptor's `.centres`. The server parses, applies and caches the value, fails over
 * and retries. */
typedef struct eg_centre {
    const char *type; /* NAME above, also shown as the settings' source; NULL ends the table */
    const eg_option *options; /* or NULL; the server handles `timeout` and `every` */
    /* Like eg_notifier's `check`, and called for each address. */
    const char *(*check)(const char *address, const char *key, const eg_options *options);
    /* Connects, and reports the value with eg_watch_report again and again until something fails.
     * Whatever it then returns, the server tries the next address. Each call runs in its own
     * process, like a notifier's `send`. The server kills the process when it is no longer needed,
     * when the first report is a second later than timeout_ms, or when a later one is two minutes
     * later than every_ms. If calls keep failing between their first and second reports, the centre
     * counts as down. */
    int (*watch)(eg_watch *watch, const eg_options *options);
    int every_ms; /* the default of `every`; 0 means 30 seconds */
} eg_centre;

#ifdef __cplusplus
}
#endif

#endif
