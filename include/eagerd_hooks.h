/* eagerd_hooks.h: for modules that extend the server itself. A handler never needs it.
 *
 * The rules of eagerd.h hold here too. A hook belongs to a module as a whole, not to a mount. It is
 * registered from the module's start or init (else EG_ESTATE), with the pointer that start was
 * given, and lasts as long as the process serves. A registration that is refused with EG_EINVAL
 * fails the start or the reload with the cause, whatever the module returns.
 */
#ifndef EAGERD_HOOKS_H
#define EAGERD_HOOKS_H

#include <eagerd.h>

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Task wrappers ---- */

/* What an executor is about to run: a request with its filters, or a job's task with its done. */
typedef struct eg_task eg_task;

/* All three are called concurrently. Only `around` is required. */
typedef struct eg_wrapper {
    /* Called inside eg_submit, on the submitter's thread. What it returns is the task's context. */
    void *(*capture)(void);
    /* Called on the worker, and calls eg_task_run. It counts as part of the task, and may block.
     * `context` is NULL for a request and for a run of eg_repeat, which no module submits. */
    void (*around)(eg_task *task, void *context);
    /* Called once for each context that is not NULL, on any thread, after the task's done: also if
     * the task never ran, but not if it crashed. */
    void (*release)(void *context);
} eg_wrapper;

/* Makes the module a wrapper, for the executors whose TaskWrapper directive names it. EG_EINVAL
 * without an `around`, or if the module has a wrapper already. */
EG_API int eg_set_wrapper(eg_module *module, const eg_wrapper *wrapper);

/* Runs the remaining wrappers and the task. A wrapper cannot hold a task back: if `around` returns
 * without this call, that is logged and the task runs then. EG_ESTATE on a second call, or on
 * another thread. */
EG_API int eg_task_run(eg_task *task);

/* As `eagerctl status` shows it: like "GET /notes/{id}", or "task purge at /notes". It lasts until
 * fini. For the id, call eg_request_id(NULL). */
EG_API const char *eg_task_name(eg_task *task);

/* ---- Pools of a module's own ---- */

/* A setting of an <Executor> that the pool honours. It can be any that `eagerctl set` changes and
 * that is a number or a duration. Durations are in milliseconds, and `off` is 0. */
typedef struct eg_pool_setting {
    const char *name;   /* like "MaxThreads"; NULL ends the table */
    long long fallback; /* the pool's default */
    long long min, max; /* within the server's own range; a max of 0 is the top of that */
} eg_pool_setting;

/* Leave at 0 what the pool does not know. `submitted` is reported as the sum of the tasks here. */
typedef struct eg_pool_stats {
    long long threads, largest;                        /* now, and the most so far */
    long long active, queued;                          /* tasks now */
    long long completed, rejected, expired, cancelled; /* tasks since the process began */
} eg_pool_stats;

/* The callbacks run on the main thread, so they must be brief and must not wait for a task. None is
 * called after a crash, or once the first fini has begun. */
typedef struct eg_pool {
    const char *name; /* of an <Executor> section, which the config must have, even if empty */
    void *data;       /* for the callbacks; it stays yours */
    /* Fills in `stats`, which is zeroed. */
    void (*read)(void *data, eg_pool_stats *stats);
    /* NULL for a pool that is only reported. */
    const eg_pool_setting *settings;
    /* Gets all the values, in the order of `settings` and within their ranges: once after the last
     * init and before any traffic, and then after each change. */
    void (*tune)(void *data, const long long *values);
} eg_pool;

/* Puts the pool in that executor's place, to be reported and tuned like the others. The server
 * starts no threads for it and sends it no work, and refuses a setting that is not in its table or
 * outside its range. Draining it is up to the module's fini or stop.
 * EG_EINVAL for a missing callback, a bad table, a name that has no section, is "default" or
 * "admin" or is taken, and for a config that asks of the pool what it cannot do. */
EG_API int eg_add_pool(eg_module *module, const eg_pool *pool);

/* ---- Providers for Require ---- */

/* A row of the descriptor's `.providers`, which `Require NAME [WORD]...` names. Unlike the hooks
 * above it needs no call, so that `eagerd -t` knows it. `words` end with NULL, and last until stop
 * has returned. */
typedef struct eg_provider {
    const char *name; /* with no '.' or ':', matched in any letter case; NULL ends the table */
    /* Returns 1 to let the request in, and 0 if this line does not. It may also return eg_error's
     * result, as for a 401, which is sent if no other line lets the request in. Anything else gives
     * a logged 500. It runs concurrently, on the request's worker before the filters, and may
     * block. It has no mount, so eg_thread_state gives NULL, and eg_state the state of the module's
     * interceptor or NULL. The headers, attributes and user that it sets stay if it returns 1.
     * Setting a response, eg_read and eg_suspend give EG_ESTATE. */
    int (*allows)(eg_request *req, const char *const *words);
    /* Optional. Returns NULL, or what is wrong with the words, which the server copies at once. It
     * runs on the main thread before start, and also under -t. */
    const char *(*check)(const char *const *words);
} eg_provider;

/* Promises that the module's provider of that name does not read the body; eg_body gives it
 * EG_ESTATE. Where all of a location's providers have promised that, they are asked before a body
 * of over 64 KiB or of unknown size is taken in, and before "100 Continue". Such a provider's
 * cleanups always run as soon as it returns, so what it leaves in an attribute must come from
 * eg_alloc or eg_format. EG_EINVAL if the module has no such provider. */
EG_API int eg_ask_before_body(eg_module *module, const char *provider);

/* Not 0 if Require lines have let the request in, so that a handler which is closed by default may
 * open. Lines that let everybody in do not count if they stand outside the handler's mount, as
 * "Require all granted" in <Location /> does. Any thread. */
EG_API int eg_has_require(eg_request *req);

/* ---- Mapping one path to another ---- */

/* Has `mapper` run for each request that has a route in the mount: after Require, and before the
 * location's filters. It is written like a filter, and calls eg_forward or eg_next. If it forwards,
 * the filters run only once, for the new path. Only from the mount's init (else EG_ESTATE). */
EG_API int eg_set_mapper(eg_mount *mount, eg_handler mapper);

/* ---- Interceptors ---- */

/* A location whose state is being built. It lasts for one call of a rule's `apply`. */
typedef struct eg_scope eg_scope;

/* A directive of an interceptor. It may be repeated. */
typedef struct eg_rule {
    const char *name;   /* letters and digits; NULL ends the table */
    const char *syntax; /* of its words, like "NAME VALUE" */
    /* Adds a line to the state. `words` end with NULL, and last until stop has returned. Returns
     * NULL, or what is wrong, which the server copies at once and shows with the file and the line.
     * It runs on the main thread before start, also under -t, and for one line as often as there
     * are states that the line is part of. */
    const char *(*apply)(eg_scope *scope, void *state, const char *const *words);
    int min_words, max_words; /* each is at least 1, also if left at 0 */
    unsigned flags;           /* EG_SERVER_ONLY, EG_LOCATION_ONLY, EG_ADDS_UP */
    const char *help;         /* for eagerd -L */
} eg_rule;

/* Zeroed memory that lasts until stop has returned. Never NULL. */
EG_API void *eg_scope_alloc(eg_scope *scope, size_t size);

/* A printf-formatted string in such memory. Never NULL. */
EG_API char *eg_scope_format(eg_scope *scope, const char *format, ...) EG_PRINTF(2, 3);

/* The path, made absolute from ServerRoot, in such memory. A deploy fails at this line unless it is
 * a file that the server can read; at a respawn it may be gone. */
EG_API const char *eg_scope_file(eg_scope *scope, const char *path);

/* Above 0; the same for the lines of one section, and higher for those of an inner one. With it, an
 * inner list can replace an outer one. */
EG_API size_t eg_scope_depth(eg_scope *scope);

/* Makes this line an error unless it holds somewhere that a Require names a provider of this
 * module. */
EG_API void eg_scope_needs_require(eg_scope *scope);

typedef struct eg_subnet eg_subnet;

/* Reads a range of addresses, as "Require ip" spells it, into such memory. Returns NULL, or what is
 * wrong with it. */
EG_API const char *eg_scope_subnet(eg_scope *scope, const char *text, const eg_subnet **subnet);

/* Not 0 if the text is an IP address in the range. Any thread. */
EG_API int eg_subnet_holds(const eg_subnet *subnet, const char *address);

/* Where an encoder puts its bytes. */
typedef struct eg_output eg_output;

/* Adds to it. EG_ENOMEM. */
EG_API int eg_output_add(eg_output *output, const void *data, size_t size);

typedef enum eg_flush {
    EG_FLUSH_NONE, /* more follows at once */
    EG_FLUSH_NOW,  /* the client must be able to decode all so far */
    EG_FLUSH_END,  /* the body ends with these bytes */
} eg_flush;

/* Rewrites the bodies that handlers and filters give: whole ones, files and streams. The server
 * frames the result. A response has one encoder at most, the first whose `begin` takes it. */
typedef struct eg_encoder {
    /* Called after every `head`, and may call what that may. It returns what `encode` and `end` are
     * given, or NULL to leave the body alone. `size` is the body's, or -1 for a stream. It is also
     * called for HEAD and for a 304, so that their headers can match. Never on an event loop. */
    void *(*begin)(eg_request *req, const void *state, long long size);
    /* Takes the next bytes, which may be none, and returns 0. Anything else gives a logged 500, or
     * cuts a stream. One thread at a time calls it, and never an event loop. */
    int (*encode)(void *coder, const void *data, size_t size, eg_flush flush, eg_output *output);
    /* Frees the coder, however far it came. Any thread, so it must not block. */
    void (*end)(void *coder);
} eg_encoder;

/* The descriptor's `.interceptor`. Each location that lines of `rules` reach has a state: zeroed
 * bytes, to which those lines are applied from the outermost section to the innermost. It is
 * constant afterwards. The hooks are called only for such locations, concurrently, and in the order
 * of LoadModule. Every callback is optional.
 *
 * `arrive` and `head` may run on an event loop, so they must not block. They may read the request's
 * line, headers, peer and id, and call eg_alloc, eg_format and eg_log. */
typedef struct eg_interceptor {
    const eg_rule *rules;
    size_t state_size;

    /* Judges a finished state, and returns as `apply` does. The error is at the last line. */
    const char *(*check)(const void *state);
    /* The same, for a location with a Require line that names one of the module's providers. The
     * error is at that line. The state is all zero if no rule reaches the location. */
    const char *(*check_required)(const void *state);

    /* The request's head has been read, and Require is yet to be judged. It may call eg_set_peer.
     * After eg_forward to another location, that one's is called, with the connection's peer. */
    void (*arrive)(eg_request *req, const void *state);
    /* The response is final, be it a handler's or the server's own. It may call eg_response, and
     * read and set the response's headers, which include Server and X-Request-Id. A result other
     * than 0 is logged, and turns a handler's response into 500. For a request too malformed to
     * have a location, the state is that of "/", and its method, path and target may be "". */
    int (*head)(eg_request *req, const void *state);
    const eg_encoder *encoder;
} eg_interceptor;

/* Says that a proxy has forwarded the request for the client at that IP address, which eg_peer,
 * Require and the logs then go by. NULL is a client whose address is unknown: the peer stays, but
 * is no longer local or in a range of "Require ip". No call makes a request local that was not.
 * Only from `arrive` (else EG_ESTATE). EG_EINVAL if it is no address, which changes nothing. */
EG_API int eg_set_peer(eg_request *req, const char *address);

/* Not 0 once eg_set_peer has succeeded. Any thread. */
EG_API int eg_is_forwarded(eg_request *req);

/* The name of a header by which a proxy shows itself, such as "X-Forwarded-For" or "Via"; NULL if
 * the request has none. Any thread. */
EG_API const char *eg_proxy_header(eg_request *req);

/* For `head`, if the response is the file of an ErrorDocument: the module's state at that file's
 * location. Else NULL. Where the request's own location has no state, `head` is given this one. */
EG_API const void *eg_error_document_state(eg_request *req);

/* Not 0 if the response is an error page or a redirect that the server has made: by itself, or for
 * eg_error or eg_redirect. */
EG_API int eg_response_is_stock(eg_request *req);

/* ---- The server's figures ---- */

/* The report of `eagerctl status --json` for this process, with `requests` added, as JSON text that
 * the caller frees. It waits for no handler, and for a quarter of a second at most if the
 * supervisor is silent. Once the process has drained, it gives the final figures.
 * NULL if out of memory, before the process serves, inside a pool's callback, and in the test kit.
 * Any thread, but not under a lock that a pool's callback takes: it waits for those. */
EG_API char *eg_status_report(void);

/* Not 0 once the server as a whole is stopping, from the start of GracefulShutdownDelay on. A
 * reload is no stop. Any thread. */
EG_API int eg_is_stopping(void);

/* ---- Options of collectors, notifiers and config centres ---- */

/* An OPTION=VALUE that a Collect, Notify or ConfigCentre line may have. Any value may be given as
 * env:VARIABLE or file:PATH. */
typedef struct eg_option {
    const char *name; /* letters, digits and '-', matched in any letter case; NULL ends the table */
    unsigned flags;   /* EG_REQUIRED, EG_SECRET */
    const char *help; /* for eagerd -L */
} eg_option;

/* The options of one line. */
typedef struct eg_options eg_options;

/* The value, which is not empty; or NULL if the line has no such option. It lasts until the
 * callback returns. Any thread. */
EG_API const char *eg_option_value(const eg_options *options, const char *name);

/* ---- Collectors ---- */

/* Only the server makes one, and may add fields at the end. */
typedef struct eg_sample {
    const char *status;   /* as from eg_status_report */
    const char *previous; /* that of the call before; NULL at first, when every counter was 0 */
    /* Whole lines written here go to the file of the option `log`, once the call has returned. The
     * server opens and rotates that like an access log. NULL without that option. */
    FILE *log;
} eg_sample;

/* A row of the descriptor's `.collectors`, which `Collect TYPE [OPTION=VALUE]...` names. */
typedef struct eg_collector {
    const char *type; /* like an option's name; NULL ends the table */
    /* Or NULL. `every` is the server's. So is `log`, but only a table that lists it allows it. */
    const eg_option *options;
    /* Optional. Returns NULL, or what is wrong with the options, which the server copies at once
     * and which must hold no secret. It runs on the main thread before start, and also under -t. */
    const char *(*check)(const eg_options *options);
    /* Called on a thread that this line has to itself: once in each period, and a last time when
     * the process has drained, before any fini. It may block; but if it is still running a second
     * after that, the process ends without fini or stop. */
    void (*collect)(const eg_sample *sample, const eg_options *options);
} eg_collector;

/* ---- Notifiers ---- */

/* Something that people are to be told. The strings are plain text in UTF-8, and never NULL. They
 * can hold what a client has sent. Only the server makes one, and may add fields at the end. */
typedef struct eg_alarm {
    const char *kind;     /* like "capacity" or "crash"; "test" for eagerctl alarm-test */
    const char *state;    /* "raised", "lasting", "cleared", or "notice" for what has no end */
    const char *executor; /* "" if it concerns the whole server */
    const char *title;    /* one line, which names the host, the executor, the kind and the state */
    const char *text;     /* the figures and the busiest routes: lines, 4 KiB at most */
    long long time_ms;    /* since 1970 */
} eg_alarm;

enum {
    EG_ANSWER_BYTES = 256
};

/* All that has come up since the last delivery. Like eg_alarm, it may grow at the end. */
typedef struct eg_message {
    const char *id;                /* 32 hex digits; the same if this very message is tried again */
    const char *host;              /* the machine's name */
    const eg_alarm *const *alarms; /* oldest first */
    size_t count;                  /* from 1 to 101 */
    int timeout_ms;                /* a second later, the process is killed */
    /* For the notifier to fill in: what the other side said, or why it could not be reached. It is
     * logged and shown, with any part of a secret masked. */
    char answer[EG_ANSWER_BYTES];
} eg_message;

/* Says that the other side has refused a request, perhaps for what it holds, as with HTTP 400. If
 * `send` returns this call's result, EG_EINVAL, the server tries smaller and plainer messages, so
 * that one alarm cannot hold up the others. `send` may instead make another request first; each
 * refused one then counts toward `per-minute` too. Only on the thread that runs `send`. */
EG_API int eg_message_refused(eg_message *message);

/* Says that the other side wants no request for that long, as with HTTP's Retry-After. If `send`
 * fails, the server waits that long, but 10 minutes at most. Only on the thread that runs `send`.
 */
EG_API void eg_message_retry_after(eg_message *message, long long ms);

/* A row of the descriptor's `.notifiers`, which `Notify NAME TYPE [OPTION=VALUE]...` names. The
 * server queues, paces, merges and retries. */
typedef struct eg_notifier {
    const char *type; /* like an option's name; NULL ends the table */
    /* Or NULL. `timeout`, `per-minute`, `executors` and `kinds` are the server's. */
    const eg_option *options;
    /* Like a collector's, and also called before each send. A serving process never reads a
     * notifier's secrets, so there a value from env: or file: is "". */
    const char *(*check)(const eg_options *options);
    /* Delivers the message and returns 0; after any other result it is tried again. Each call has
     * a process to itself, which runs as User and has loaded this module alone, without a start or
     * an init. So it may block, and it works while the server cannot. */
    int (*send)(eg_message *message, const eg_options *options);
    int per_minute; /* the most messages that the other side takes; 0 is 60 */
} eg_notifier;

/* ---- Config centres ---- */

enum {
    EG_VALUE_BYTES = 256 << 10
};

/* One connection to a centre. Only the server makes one, and may add fields at the end. */
typedef struct eg_watch {
    const char *address; /* one of the line's */
    const char *key;
    int timeout_ms;               /* for connecting and reading the key */
    int every_ms;                 /* how often to read it, although no change is known of */
    char answer[EG_ANSWER_BYTES]; /* why it has failed; as in an eg_message */
} eg_watch;

/* Tells the server what the key holds now, whether or not that has changed. `value` is NULL if the
 * centre says that there is no such key; a failure is never that. If `size` is above
 * EG_VALUE_BYTES, the value is refused unread. `version` is text for people, cut at 64 bytes, or
 * NULL. Both are copied. To keep a loop from hammering its centre, a call that follows another
 * within 100 ms waits out the rest before it returns. Only on the thread that runs `watch`. */
EG_API void eg_watch_report(eg_watch *watch, const void *value, size_t size, const char *version);

/* Says that this address wants no request for that long, as with HTTP's Retry-After. Once `watch`
 * has returned, the server leaves the address alone for that long, but 10 minutes at most. Only on
 * the thread that runs `watch`. */
EG_API void eg_watch_retry_after(eg_watch *watch, long long ms);

/* A row of the descriptor's `.centres`, which `ConfigCentre NAME ADDRESS KEY [OPTION=VALUE]...`
 * names. The server parses, applies and keeps the value, fails over and retries. */
typedef struct eg_centre {
    const char *type; /* that NAME, which is also the settings' source; NULL ends the table */
    const eg_option *options; /* or NULL; `timeout` and `every` are the server's */
    /* Like a notifier's, and called for each address. */
    const char *(*check)(const char *address, const char *key, const eg_options *options);
    /* Connects, reports the value, and goes on reporting until it fails; whatever it then returns,
     * the next address is tried. Each call has a process to itself, like a notifier's send, which
     * is killed when it is no longer wanted. That is also so if the first report takes a second
     * more than timeout_ms, or a later one two minutes more than every_ms. If calls keep
     * failing between their first report and their second, the centre counts as down. */
    int (*watch)(eg_watch *watch, const eg_options *options);
    int every_ms; /* the default of `every`; 0 is 30 seconds */
} eg_centre;

#ifdef __cplusplus
}
#endif

#endif
