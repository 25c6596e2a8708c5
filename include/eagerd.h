/* eagerd.h: everything a handler module needs. It works from C11 and from C++20.
 *
 *     #include <eagerd.h>
 *
 *     static int hello(eg_request *req) {
 *         return eg_text(req, 200, "Hello, World!");
 *     }
 *
 *     static int init(eg_mount *mount) {
 *         return eg_route(mount, "GET /", hello);
 *     }
 *
 *     EG_MODULE(hello, .init = init);
 *
 * Build it with: cc -shared -fPIC $(pkg-config --cflags eagerd) mod_hello.c -o mod_hello.so
 *
 * A *mount* is a module placed at a <Location> by SetHandler or Filter. A *deploy* is a start or a
 * reload of the server. These rules hold for every function, unless its comment says otherwise.
 *
 * Threads.   Handlers run concurrently, each on a worker thread, and may block. Guard what they
 *            share. Use a request from one thread at a time, unless it is suspended. "Any thread"
 *            marks a function that any thread may call.
 * Ownership. What you pass in is copied. What you get from a request belongs to the server and
 *            lasts until the handler and its cleanups have returned; never free or change it.
 * Lifetime.  A request ends when its handler returns, or at eg_finish if it is suspended. A later
 *            call on it is logged with its route, and returns EG_ECLOSED, NULL, "" or 0. It cannot
 *            reach another client, because the eg_request pointer holds a serial number. A number
 *            is reused only after 67 million more requests in the same memory (16,384 on 32-bit
 *            systems), and then for just one of them.
 * Errors.    A function that returns int returns 0 or a negative EG_E* code, and its comment lists
 *            the codes. A predicate ("Nonzero if ...") cannot fail. `req` and `mount` must not be
 *            NULL, but see eg_add_job. A C++ exception must not leave a handler or a callback;
 *            eagerd.hpp catches it.
 * Names.     If a value can be repeated, eg_X returns the first and eg_X_at the one at an index.
 *            All names that start with eg_ or EG_ are reserved for the server.
 * Structs.   Later versions may append fields, so use designated initializers.
 */
#ifndef EAGERD_H
#define EAGERD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A module loads if its major version equals the server's and its minor version is no higher. */
#define EG_ABI_MAJOR 1
#define EG_ABI_MINOR 1

#define EG_API __attribute__((visibility("default")))
#define EG_PRINTF(string, first) __attribute__((__format__(__printf__, string, first)))

typedef struct eg_module eg_module;   /* a loaded module */
typedef struct eg_mount eg_mount;     /* a module at a <Location>, by SetHandler or Filter */
typedef struct eg_request eg_request; /* one request and its response */

/* ---- Errors ---- */

/* The codes avoid -1 and negated errno values, which a module may use for its own errors. */
enum {
    EG_EINVAL = -1001,    /* an argument is not valid */
    EG_ENOMEM = -1002,    /* out of memory */
    EG_ESTATE = -1003,    /* not allowed at this point, such as a second response */
    EG_ELIMIT = -1004,    /* a documented limit would be exceeded */
    EG_EIO = -1005,       /* the server's disk failed; the error log says how */
    EG_ECLOSED = -1006,   /* the client has gone, or the server has already answered it */
    EG_EREPLY = -1007,    /* an error reply is ready, as for bad input; return this to send it */
    EG_ETIMEDOUT = -1008, /* a suspension's timeout has passed */
    EG_ESTOPPING = -1009, /* a reload or a stop ends the request */
    EG_EBUSY = -1010,     /* a task never ran: queue full, wait too long, or process ending */
    EG_ECRASHED = -1011,  /* a task has crashed */
    EG_ENOFILE = -1012,   /* a path names no file that can be read; errno says why */
    EG_ENOROOT = -1013,   /* the folder to look in cannot be opened; errno says why */
};

/* A short description of an error code. Never NULL, valid for ever. Any thread. */
EG_API const char *eg_strerror(int error);

/* ---- The module ---- */

/* The type of a directive's value, with the C type of the field that stores it. */
typedef enum eg_type {
    EG_TEXT = 1, /* const char *, which lasts until after fini */
    EG_PATH,     /* like EG_TEXT, and made absolute from ServerRoot */
    EG_NUMBER,   /* int or long long, as are the next three */
    EG_SIZE,     /* bytes; written with K, M or G */
    EG_DURATION, /* milliseconds; written with ms, s, m or h */
    EG_FLAG,     /* 1 or 0; written On or Off */
    EG_WORDS,    /* const char *const *: up to 64, then NULL; a fallback is one word */
    EG_FOLDER,   /* an EG_PATH to a folder; checked at a deploy, not after a crash */
} eg_type;

/* The `flags` of eg_directive, and of eg_rule and eg_option in eagerd_hooks.h. Each struct lists
 * the flags that it accepts; any other flag fails the load. Without one of the _ONLY flags, a
 * directive is allowed both at the top level and in a <Location>. */
enum {
    EG_REQUIRED = 1,
    EG_SERVER_ONLY = 2,
    EG_LOCATION_ONLY = 4,
    EG_SECRET = 8,   /* the config must give it as env:VARIABLE or file:PATH */
    EG_ADDS_UP = 16, /* repeated lines accumulate; none replaces an earlier one */
};

/* A config directive that the module defines. A mount takes the value from its own <Location>, else
 * from the nearest enclosing one, else from the top level, else from `fallback`. With none of
 * those, the field is 0 or NULL.
 *
 *     static const eg_directive directives[] = {
 *         {"PageSize", EG_NUMBER, EG_FIELD(struct shop, page_size), .fallback = "20", .min = 1,
 *          .max = 500, .help = "Items on a page"},
 *         {0},
 *     }; */
typedef struct eg_directive {
    const char *name; /* letters and digits; NULL ends the table */
    eg_type type;
    size_t offset, size;  /* from EG_FIELD */
    int type_class;       /* from EG_FIELD */
    const char *fallback; /* the default, as a user would write it */
    long long min, max;   /* a max of 0 means the field's maximum, unless min is negative */
    unsigned flags;   /* EG_REQUIRED, EG_SERVER_ONLY, EG_LOCATION_ONLY; for EG_TEXT, EG_SECRET */
    const char *help; /* for eagerd -L */
} eg_directive;

#define EG_FIELD(type, field)                                                                      \
    .offset = offsetof(type, field), .size = sizeof(((type *)0)->field),                           \
    .type_class = __builtin_classify_type(((type *)0)->field)

/* Filled in by EG_MODULE. Every field is optional. start, stop, init and fini run on the main
 * thread. */
typedef struct eg_descriptor {
    unsigned abi_major, abi_minor;
    const char *name;

    /* Called once per generation, the process that runs the modules, before any init. Each reload
     * starts a new one while the old one still runs. A result other than 0 fails the deploy. */
    int (*start)(eg_module *module);
    /* Called once per generation, after the last fini, if start succeeded. */
    void (*stop)(eg_module *module);
    /* Called once per mount, before any traffic. A result other than 0 fails the deploy. */
    int (*init)(eg_mount *mount);
    /* Called once per mount whose init succeeded, after every handler and task has returned.
     * Neither fini nor stop is called after a crash, or if a handler or task never returns. */
    void (*fini)(eg_mount *mount);

    /* If state_size is not 0, the server gives each mount that many zeroed bytes as its state,
     * aligned like malloc's, and stores the directives' values there. It frees them after fini. */
    const eg_directive *directives;
    size_t state_size;

    /* Creates what eg_thread_state returns, on the worker that needs it. NULL means failure. */
    void *(*thread_init)(eg_mount *mount);
    /* Destroys that state on the same thread: when the thread retires, or else before fini. */
    void (*thread_fini)(void *state);

    /* Runs around the handler wherever a Filter directive names the module. Each such directive
     * makes a mount, with its own init and state. A filter responds, or calls eg_next. */
    int (*filter)(eg_request *req);

    /* If nonzero, the module's handlers and jobs run on the executor "admin", whatever the
     * enclosing locations say. An Executor line at the mount or inside it still overrides this. */
    int runs_on_admin;

    /* The remaining fields extend the server itself; see eagerd_hooks.h. */
    const struct eg_interceptor *interceptor; /* runs wherever its directives apply */
    const struct eg_provider *providers;      /* a table of providers for Require lines */
    const struct eg_collector *collectors;    /* a table of types for Collect lines */
    const struct eg_notifier *notifiers;      /* the same for Notify lines */
    const struct eg_centre *centres;          /* the same for ConfigCentre lines */
} eg_descriptor;

/* Declares the module, once, at file scope. NAME is what LoadModule and SetHandler call it. In C++,
 * give the fields in the order of eg_descriptor. */
/* clang-format off */
#define EG_MODULE(NAME, ...)                                                                       \
    _Pragma("GCC diagnostic push")                                                                 \
    _Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"")                             \
    const eg_descriptor eg_module_descriptor = {                                                   \
        .abi_major = EG_ABI_MAJOR, .abi_minor = EG_ABI_MINOR, .name = #NAME, __VA_ARGS__};         \
    _Pragma("GCC diagnostic pop")                                                                  \
    struct eg_module
/* clang-format on */

EG_API extern const eg_descriptor eg_module_descriptor;

/* ---- Mounts and routes ---- */

/* A handler sets a response and returns 0, or passes on an EG_EREPLY that a function returned to
 * it. Any other result, or no response, gives a logged 500. */
typedef int (*eg_handler)(eg_request *req);

/* Adds a route. The pattern is "[METHOD ]/path", relative to the mount:
 *
 *     "GET /"                 the mount's own path, with or without a slash, and nothing below
 *     "GET /{id}"             one segment that is not empty
 *     "GET /files/{path...}"  the rest of the path, which may be empty
 *     "/ping"                 any standard method
 *
 * The most specific pattern wins: from the left, a literal beats {name}, which beats {name...};
 * then a named method beats none. GET also serves HEAD. 404, 405 and OPTIONS are automatic.
 *
 * Call it only from init (else EG_ESTATE). EG_EINVAL if the pattern is malformed, has over 32
 * segments or ties with another; the deploy then fails with the cause, whatever init returns. */
EG_API int eg_route(eg_mount *mount, const char *pattern, eg_handler handler);

/* Like eg_route, but the handler starts as soon as the request's headers have arrived, and reads
 * the body with eg_read, in constant memory. LimitRequestBody still applies. A slow client holds
 * the worker thread. */
EG_API int eg_route_streamed(eg_mount *mount, const char *pattern, eg_handler handler);

/* The path of the mount's <Location>: "/", or like "/notes". Lasts until after fini. Any thread. */
EG_API const char *eg_mount_path(eg_mount *mount);

/* Stores a pointer as this mount's state; a module mounted twice has two. You still own what it
 * points to: free it in fini. Call it only from init, and only with no state_size (else
 * EG_ESTATE). */
EG_API int eg_mount_set_state(eg_mount *mount, void *state);

/* The mount's state: the pointer stored above, the state_size bytes, or NULL. Any thread. */
EG_API void *eg_mount_state(eg_mount *mount);

/* eg_mount_state of the mount whose handler, filter or cleanup is running. */
EG_API void *eg_state(eg_request *req);

/* This thread's state for this mount, such as a database connection. thread_init creates it on
 * first use. NULL if that fails, and the next call tries again; also NULL outside the handler's own
 * thread. */
EG_API void *eg_thread_state(eg_request *req);

/* ---- Reading the request ---- */

/* The method as sent. It is "HEAD" when a GET route serves a HEAD request. Never NULL. */
EG_API const char *eg_method(eg_request *req);

/* The whole path, including the mount's; after eg_forward, the new path. It has been
 * percent-decoded once, and then had dot segments resolved and doubled slashes merged. It starts
 * with '/' and may hold any byte but NUL. Never NULL. */
EG_API const char *eg_path(eg_request *req);

/* The request target as sent, with its query. Never NULL. */
EG_API const char *eg_target(eg_request *req);

/* "https" if the request has come over TLS, else "http". */
EG_API const char *eg_scheme(eg_request *req);

/* Like "HTTP/1.1" or "HTTP/2.0". Never NULL. */
EG_API const char *eg_protocol(eg_request *req);

/* The client's IP address, like "192.0.2.7" or "2001:db8::7": that of the connection, unless a
 * module such as remoteip has replaced it. Never NULL. */
EG_API const char *eg_peer(eg_request *req);

/* The authenticated user's name, as under "Require valid-user"; else NULL. */
EG_API const char *eg_user(eg_request *req);

/* Sets the name that eg_user returns and the access log shows as %u. It is for a Require provider
 * or a filter that has authenticated the client. EG_EINVAL for NULL; EG_ENOMEM. */
EG_API int eg_set_user(eg_request *req, const char *name);

/* The id that the logs and the response's X-Request-Id show. It is the request's own X-Request-Id
 * if that is 1 to 64 letters, digits, '-', '_', '.' and ':'; else the trace id of a valid
 * traceparent; else generated. So a client can choose it, and it need not be unique. Never NULL. */
EG_API const char *eg_request_id(eg_request *req);

/* What {name} or {name...} matched, decoded. NULL if the route's pattern has no such name. */
EG_API const char *eg_path_param(eg_request *req, const char *name);

/* The first value of a query parameter, percent-decoded and with '+' as a space. The name is
 * case-sensitive. An invalid escape stays as it is. "" for "?name" and "?name="; NULL if absent. */
EG_API const char *eg_query(eg_request *req, const char *name);

/* The value at `index`, counting from 0, of a repeated parameter. NULL past the last. */
EG_API const char *eg_query_at(eg_request *req, const char *name, size_t index);

/* Parses the path parameter of that name, or else the query parameter, as a decimal integer from
 * `min` to `max`. Set `*value` to the default first; a default outside the range makes the
 * parameter required. EG_EREPLY, with a 400 that names the parameter; `*value` is then
 * unchanged. */
EG_API int eg_integer(eg_request *req, const char *name, long long min, long long max,
                      long long *value);

/* The value of the first request header of that name (case-insensitive), without surrounding
 * blanks. NULL if absent. Trailers are not included. */
EG_API const char *eg_header(eg_request *req, const char *name);

/* The line at `index`, counting from 0, of a repeated header. NULL past the last. */
EG_API const char *eg_header_at(eg_request *req, const char *name, size_t index);

/* The Content-Type in lower case and without its parameters, like "application/json". "" if there
 * is none. Never NULL. */
EG_API const char *eg_media_type(eg_request *req);

/* Gets the whole body, chunked or not; every call gives the same bytes. The body has fully arrived
 * before the handler starts. `*data` is never NULL, and is NUL-terminated; `*size` excludes the
 * NUL. EG_EINVAL for a NULL argument; EG_EIO if a body spooled to disk cannot be read back;
 * EG_ESTATE on a route of eg_route_streamed. */
EG_API int eg_body(eg_request *req, const void **data, size_t *size);

/* For a handler that parses the body itself. Returns EG_EREPLY, with a 415 that names the coding,
 * if the request has a Content-Encoding such as gzip. The server never decodes a body. */
EG_API int eg_check_unencoded(eg_request *req);

/* This location's LimitRequestBody in bytes, or 0 for no limit. A larger body gets 413 and never
 * reaches the handler, so pass the limit to your page, which can check before it uploads. */
EG_API long long eg_body_limit(eg_request *req);

/* Reads the next bytes of the body, on any route. It blocks until there is at least one byte, and
 * `*size` is 0 only at the end. EG_EREPLY, with its 400, 408 or 413, if the body turns out
 * malformed, cut short, too slow or too large; EG_ECLOSED; EG_EINVAL for a NULL argument or a
 * `capacity` of 0. Only one thread may read at a time. */
EG_API int eg_read(eg_request *req, void *buffer, size_t capacity, size_t *size);

/* Nonzero once the work is no longer wanted: RunTimeout has passed, the client has reset the
 * connection, or the server is about to reach its drain deadline. A slow handler should check it
 * regularly, and then return EG_ECLOSED. It costs no system call. Any thread. */
EG_API int eg_should_give_up(eg_request *req);

/* The milliseconds until RunTimeout or a drain makes eg_should_give_up true: a timeout to pass to a
 * database or to poll. INT_MAX if there is no limit; 0 once the time is up or the handler should
 * give up. A change of settings or a reload may shorten it later. Any thread. */
EG_API int eg_time_left_ms(eg_request *req);

/* ---- Responding ---- */

/* Sets a response header, replacing any of that name. It works before or after eg_send. A NULL
 * value removes the header. EG_EINVAL if the name is not an HTTP token, if the value has a CR, LF
 * or other control byte, or for a header that frames the message, which the server owns:
 * Content-Length, Transfer-Encoding, Connection, Keep-Alive, Trailer and Upgrade. EG_ELIMIT past 64
 * KiB of headers; EG_ENOMEM; EG_ECLOSED if the client has gone or has been answered, which the
 * handler may return without a logged error. */
EG_API int eg_set_header(eg_request *req, const char *name, const char *value);

/* Like eg_set_header, but keeps existing headers of that name, as Set-Cookie needs. */
EG_API int eg_add_header(eg_request *req, const char *name, const char *value);

/* Sets the response, which is sent when the handler and its filters have returned. `status` is from
 * 200 to 599; the body is left out for HEAD, 204, 205 and 304. A NULL `content_type` sets none.
 * `data` may be NULL if `size` is 0. While unread responses fill their memory, a body of over 64
 * KiB is copied to SpoolDir, so the call may wait for the disk. EG_ESTATE if a response is set
 * already; and the errors of eg_set_header. */
EG_API int eg_send(eg_request *req, int status, const char *content_type, const void *data,
                   size_t size);

/* Like eg_send for a string. The type is "text/plain; charset=utf-8" unless you have set one. */
EG_API int eg_text(eg_request *req, int status, const char *text);

/* eg_text with printf's formatting, of any length. */
EG_API int eg_textf(eg_request *req, int status, const char *format, ...) EG_PRINTF(3, 4);

/* Like eg_send for `size` bytes of a regular file, from `offset`; a size of -1 means to the end.
 * The kernel sends them, and a slow client holds no worker. The server takes over `fd` and closes
 * it, also on failure. If the file shrinks meanwhile, the connection is cut. EG_EINVAL unless `fd`
 * is a regular file that is open for reading and has those bytes. */
EG_API int eg_send_file(eg_request *req, int status, const char *content_type, int fd,
                        long long offset, long long size);

/* Adds to the body that eg_send_file has set: `text`, unless it is NULL, and then `size` more bytes
 * of the same file, from `offset`. It is for multipart/byteranges and the like, and a slow client
 * still holds no worker. EG_ESTATE unless the response is a file; EG_EINVAL as for eg_send_file;
 * EG_ENOMEM. */
EG_API int eg_append_file_range(eg_request *req, const char *text, long long offset,
                                long long size);

/* Like openat for an existing file, but the path cannot lead out of the directory `folder`, even if
 * symbolic links change meanwhile. A link, relative or absolute, is followed if it leads to
 * something inside. Returns a descriptor with O_CLOEXEC, or -1 with errno set: EXDEV if the path
 * leads out. It needs Linux 5.6. Any thread. */
EG_API int eg_open_below(int folder, const char *path, int flags);

/* A regular file that eg_find_file has found. It lasts as long as the request. Only the server
 * creates this struct, and later versions may append fields. */
typedef struct eg_file {
    long long size;
    const void *note; /* what `describe` has written, aligned like malloc's */
} eg_file;

struct statx;

/* Fills in a file's zeroed note, for example with its ETag. The note is cached with the file, so it
 * must depend on nothing else. `status` has STATX_BASIC_STATS. Read `fd` only by pread. */
typedef void (*eg_describe)(int fd, const struct statx *status, void *note);

/* Finds the regular file at `path` below the folder `root`, confined as by eg_open_below. A small
 * file comes from the cache of FileCacheSize, after a check that the path still leads to that
 * version of it. That check sees the folders as they were at some moment since the request
 * arrived. Otherwise the file is opened, and `describe` is called unless it is NULL.
 *
 * EG_ENOFILE, with errno as from eg_open_below, or EISDIR for a folder, or ENXIO for a FIFO, a
 * device or a socket; EG_ENOROOT; EG_EINVAL for a `note_size` above 1,024; EG_ENOMEM. */
EG_API int eg_find_file(eg_request *req, const char *root, const char *path, eg_describe describe,
                        size_t note_size, const eg_file **file);

/* Like eg_send_file for a file that this request has found. A cached file is not copied again. */
EG_API int eg_send_found_file(eg_request *req, int status, const char *content_type,
                              const eg_file *file, long long offset, long long size);

/* Prepares an error reply with a status from 400 to 599 and a printf-formatted cause, and returns
 * EG_EREPLY. The reply is sent only if the handler returns EG_EREPLY, so a helper function can fail
 * the request, and the handler can still choose to carry on. The reply is plain text. It replaces
 * any response set so far, and keeps the headers except those that describe the old body. For a
 * 5xx, the cause goes to the error log and not to the client. EG_EINVAL for another status;
 * EG_ENOMEM. */
EG_API int eg_error(eg_request *req, int status, const char *format, ...) EG_PRINTF(3, 4);

/* ---- Streaming a response ---- */

/* Sends the status and the headers now, and the body as it is written. The response ends when the
 * handler returns 0, or at eg_finish. After a failure the connection is cut, so the client can
 * tell. After this call, setting a header returns EG_ESTATE, or in a filter does nothing. The
 * errors of eg_send. */
EG_API int eg_stream(eg_request *req, int status, const char *content_type);

/* Appends to the streamed body. It blocks while the client is a few hundred KiB behind. EG_ECLOSED
 * once the client has gone or has read nothing for Timeout, and for HEAD; EG_ESTATE before
 * eg_stream; EG_ENOMEM. */
EG_API int eg_write(eg_request *req, const void *data, size_t size);

/* Writes one server-sent event, in a stream of the type "text/event-stream". `data` may have
 * several lines. `name` and `id` may be NULL; EG_EINVAL if either has a line break. EG_ELIMIT past
 * 1 MiB. On a suspended request it never waits for the client, so one thread can serve thousands of
 * clients; one that is 1 MiB behind is disconnected instead. A reload or a stop ends every event
 * stream cleanly. */
EG_API int eg_event(eg_request *req, const char *name, const char *id, const char *data);

/* ---- Responding later, without a thread ---- */

/* `why` is EG_ECLOSED if the client has left, EG_ETIMEDOUT or EG_ESTOPPING. */
typedef void (*eg_interrupted)(eg_request *req, int why);

/* Lets the handler return 0 without a response, or with its stream open. Any number of threads may
 * then use the request concurrently, and what you get from it lasts until eg_finish. Every
 * eg_suspend that returns 0 needs one eg_finish, whatever happens in between.
 *
 * If the client leaves, `timeout_ms` passes (0: never) or the server must stop, `interrupted` is
 * called once, on a server thread, after the handler has returned. The callback may be NULL, and
 * should be brief. It may respond and call eg_finish. If it does not finish, the server answers 504
 * or 503, or ends the stream, and later writes return EG_ECLOSED. The callback can run during or
 * just after an eg_finish on another thread; the request then stays valid until the callback
 * returns.
 *
 * EG_ECLOSED if the client has gone already; EG_ESTATE on a second call, or outside the handler's
 * thread; EG_EINVAL for a negative timeout; EG_ENOMEM. */
EG_API int eg_suspend(eg_request *req, int timeout_ms, eg_interrupted interrupted);

/* Ends a suspended request as if its handler had returned `result`. `result` may also be the `why`
 * of an interruption, or a task's EG_EBUSY, which gives 503. It never waits for the client. Do not
 * use the request afterwards: see "Lifetime" above. EG_ESTATE if the request is not suspended, and
 * on a second call, which is logged unless it comes from `interrupted`. */
EG_API int eg_finish(eg_request *req, int result);

/* ---- Forwarding ---- */

/* An internal redirect, like a servlet's forward: the request starts again at `path` of the same
 * host, under that path's Redirect, Require, LimitRequestBody, filters and interceptors. Return its
 * result from your handler. After 0 there is a response, perhaps that path's 403 or 404, unless the
 * new handler has suspended the request.
 *
 * `path` is decoded, like eg_path's. `query` is as in a URL, without the '?'; NULL keeps the
 * current query. The method, headers, body, eg_target, attributes and user are kept, and so are the
 * response headers set so far. The new handler runs inside this call, on this thread and so on this
 * executor. A filter that applies to both paths runs a second time, inside its own eg_next.
 *
 * Call it from a handler, or from a filter instead of eg_next. EG_EINVAL unless `path` starts with
 * '/' and has no empty, "." or ".." segment; EG_ESTATE once there is a response, after eg_suspend,
 * and on a route of eg_route_streamed; EG_ELIMIT after ten forwards of one request; EG_ECLOSED;
 * EG_ENOMEM. */
EG_API int eg_forward(eg_request *req, const char *path, const char *query);

/* Nonzero if `path`, which is like eg_path's, is in the request's own <Location>, and no Redirect
 * line covers it. The same Require lines, filters and interceptors then apply to both. */
EG_API int eg_has_same_rules(eg_request *req, const char *path);

/* ---- Filters ---- */

/* Runs the remaining filters and the handler. Whatever they return, there is a response afterwards:
 * a failure has been turned into a 4xx or 500. The filter may then change headers, and replace the
 * response once by eg_send, eg_text or eg_textf; a NULL content type keeps the current one. A
 * stream cannot be replaced, and a suspended request may have no response yet. EG_ESTATE outside a
 * filter, on a second call, or once there is a response. */
EG_API int eg_next(eg_request *req);

/* Returns the status of the response so far, or 0 if none is set, and gets its body. `data` and
 * `size` may be NULL. `*data` is NUL-terminated; `*size` excludes the NUL. With no response, or for
 * a file or a stream, whose bytes are not in memory, `*data` is NULL and `*size` is 0. */
EG_API int eg_response(eg_request *req, const void **data, size_t *size);

/* The first response header of that name so far (case-insensitive). NULL if absent, and for headers
 * that the server adds last, such as Date and Content-Length. */
EG_API const char *eg_response_header(eg_request *req, const char *name);

/* The line at `index`, counting from 0, of a repeated response header. NULL past the last. */
EG_API const char *eg_response_header_at(eg_request *req, const char *name, size_t index);

/* Stores a pointer under a name, for the other filters and the handler, replacing any earlier one.
 * What it points to is not copied, so allocate it with eg_alloc or eg_format. EG_EINVAL for a NULL
 * name; EG_ENOMEM. */
EG_API int eg_set_attribute(eg_request *req, const char *name, void *value);

/* The pointer that eg_set_attribute stored under that name, or NULL. */
EG_API void *eg_attribute(eg_request *req, const char *name);

/* ---- Forms, cookies and pages ---- */

/* Reads the first text field of that name from a urlencoded or multipart body, which is parsed once
 * per request. The text is decoded and holds no NUL. It is converted to UTF-8 if the client names
 * another charset, and is otherwise not checked. Set `*value` to the default first; a default of
 * NULL makes the field required.
 *
 * EG_EREPLY, for the handler to return: 400 with the cause if the form is malformed or a required
 * field is missing; 415 for another Content-Type, a Content-Encoding or an unknown charset; 413
 * past 1,000 fields and files, 1 MiB of text or 8 KiB of headers in a part. EG_EINVAL for a NULL
 * argument; EG_ENOMEM; the errors of eg_body. After any error, `*value` is unchanged. */
EG_API int eg_form(eg_request *req, const char *name, const char **value);

/* The value at `index`, counting from 0, of a repeated field: NULL past the last, which is not an
 * error. Otherwise like eg_form. */
EG_API int eg_form_at(eg_request *req, const char *name, size_t index, const char **value);

/* A file of a multipart form: a part with a file name, a binary type or a NUL byte. Only the server
 * creates this struct, and later versions may append fields. */
typedef struct eg_upload {
    /* The client's file name, without folders, and with '_' for each control byte and for a leading
     * '.' or '-'. Never empty. Any client can choose any name, so store the file under a name of
     * your own. */
    const char *client_name;
    /* The type that the client claims, in the form of eg_media_type; "" if it gave none. */
    const char *media_type;
    const void *data; /* within eg_body's bytes, so it is not aligned and no NUL follows it */
    size_t size;
} eg_upload;

/* Gets the first file of the form field of that name. `*file` is NULL if the user chose none, which
 * is not an error. The errors of eg_form. */
EG_API int eg_form_file(eg_request *req, const char *name, const eg_upload **file);

/* The file at `index`, counting from 0, of a field that takes several. NULL past the last. */
EG_API int eg_form_file_at(eg_request *req, const char *name, size_t index, const eg_upload **file);

/* The value of the first cookie of that name, percent-decoded and without surrounding quotes. The
 * name is case-sensitive. NULL if absent, or if out of memory. A malformed cookie, or one with %00,
 * counts as absent: other programs on the host set cookies too, and must not lock the user out. */
EG_API const char *eg_cookie(eg_request *req, const char *name);

enum {
    EG_COOKIE_PLAIN_HTTP = 1, /* leaves out Secure, for a site that is not behind HTTPS */
    EG_COOKIE_SCRIPTS = 2,    /* leaves out HttpOnly, so that the page's scripts can read it */
    EG_COOKIE_STRICT = 4,     /* SameSite=Strict: not sent even after a link from another site */
};

/* Adds a Set-Cookie with "Path=/; Secure; HttpOnly; SameSite=Lax", as changed by `flags`. The value
 * may be any text: it is percent-encoded, so it cannot add an attribute, and eg_cookie gives it
 * back. A `max_age_s` of 0 lasts for the browser's session. A NULL value deletes the cookie.
 *
 * EG_EINVAL if the name is not an HTTP token, for a negative age or an unknown flag, or for
 * EG_COOKIE_PLAIN_HTTP with a name that starts with __Host- or __Secure-. EG_ELIMIT if the name and
 * the encoded value exceed 4,096 bytes, as browsers drop such a cookie. The errors of
 * eg_set_header. */
EG_API int eg_set_cookie(eg_request *req, const char *name, const char *value, int max_age_s,
                         unsigned flags);

/* Sets a response without a body that sends the client to `location`, a URL that may be relative.
 * `status` is 301, 302, 303 (the one to follow a form), 307 or 308. Bytes that a URL cannot hold
 * are percent-encoded, so none can split the header. The target is not checked. EG_EINVAL for
 * another status or a NULL or empty location; the errors of eg_send. */
EG_API int eg_redirect(eg_request *req, int status, const char *location);

/* A copy of the text, in request memory, with & < > " and ' escaped. It is safe between tags and in
 * a quoted attribute, but not as a script, a style or a URL. "" for NULL; NULL if out of memory. */
EG_API const char *eg_escape_html(eg_request *req, const char *text);

/* ---- Comparing protocol text ---- */

/* strncasecmp for ASCII only. The C library's version follows the locale, which any module may set
 * for the whole process, and in a Turkish locale "ID" does not match "id". Any thread. */
static inline int eg_strncasecmp(const char *a, const char *b, size_t size) {
    for (size_t i = 0; i < size; i++) {
        int left = a[i] & 0xff, right = b[i] & 0xff;
        if (left != right) {
            left += left >= 'A' && left <= 'Z' ? 'a' - 'A' : 0;
            right += right >= 'A' && right <= 'Z' ? 'a' - 'A' : 0;
        }
        if (left != right || left == 0)
            return left - right;
    }
    return 0;
}

/* strcasecmp for ASCII only. Any thread. */
static inline int eg_strcasecmp(const char *a, const char *b) {
    return eg_strncasecmp(a, b, SIZE_MAX);
}

/* ---- Memory that ends with the request ---- */

/* Zeroed memory, aligned like malloc's and freed with the request. NULL if out of memory. */
EG_API void *eg_alloc(eg_request *req, size_t size);

/* A printf-formatted string that is freed with the request. NULL if out of memory. */
EG_API char *eg_format(eg_request *req, const char *format, ...) EG_PRINTF(2, 3);

/* Registers cleanup(data) to run on the handler's thread once the handler and its filters have
 * returned, whatever the result, and before the response is sent. For a suspended request it runs
 * after eg_finish, on a server thread. Cleanups run in reverse order. EG_EINVAL if `cleanup` is
 * NULL; on EG_ENOMEM, `cleanup` has already been called, so nothing leaks. */
EG_API int eg_add_cleanup(eg_request *req, void (*cleanup)(void *data), void *data);

/* ---- Background work ---- */

/* A job is a kind of background task, with its executor. It lasts until stop has returned. */
typedef struct eg_job eg_job;

/* Declares a job. `name` is for logs and reports: 1 to 64 letters, digits, '-', '_' and '.'.
 * `executor` names an <Executor>; NULL means the executor of the mount's location.
 *
 * `run` does one task, on a worker, and may block. `done` is then called with its result, exactly
 * once for each task, whatever happens, so free `data` there. For a task that never ran, the result
 * is EG_EBUSY or the error of eg_submit; if `run` crashes, it is EG_ECRASHED. In those cases `done`
 * runs on another thread, though never an event loop, and should be brief. Without a `done`, a
 * result other than 0 is logged.
 *
 * A task has no request, so it passes NULL as `req` to eg_log, eg_request_id, eg_state,
 * eg_thread_state, eg_should_give_up and eg_time_left_ms, which then answer for the task. Outside a
 * task, a NULL `req` is of no use to eg_state and eg_thread_state; the other four still work.
 *
 * Call it only from init; elsewhere it returns NULL. It also returns NULL for a bad or repeated
 * name, a NULL `run` or an unknown executor; the deploy then fails with the cause, whatever init
 * returns. */
EG_API eg_job *eg_add_job(eg_mount *mount, const char *name, const char *executor,
                          int (*run)(void *data), void (*done)(void *data, int result));

/* Submits a task, and never blocks. The task inherits the id of the request or task that this
 * thread is running, or else gets a new id. `data` is not copied, and the task may outlive the
 * request, so do not use eg_alloc for it. The server waits for every task before fini. Any thread.
 *
 * EG_EBUSY if the executor is full or the process is ending; EG_ESTATE before the process serves,
 * as in init; EG_ENOMEM. After these three, `done` has already been called on this thread, so
 * nothing leaks. EG_EINVAL if `job` is NULL. */
EG_API int eg_submit(eg_job *job, void *data);

/* Runs the job periodically, with NULL as its data, while this process serves: at once if it has
 * not run since the server started, and then `period_ms` after the start of each run. Runs never
 * overlap, the schedule survives reloads and crashes, and a missed run is skipped. Call it only
 * from init (else EG_ESTATE). EG_EINVAL if `job` is NULL, or if the period is not from 1 ms to a
 * year; a bad period also fails the deploy. */
EG_API int eg_repeat(eg_job *job, long long period_ms);

/* ---- Logging ---- */

typedef enum eg_level {
    EG_LOG_ERROR = 3,
    EG_LOG_WARN = 4,
    EG_LOG_NOTICE = 5, /* written whatever LogLevel says */
    EG_LOG_INFO = 6,
    EG_LOG_DEBUG = 7,
} eg_level;

/* Writes a line to the error log if LogLevel allows, with the module's name, the client, the
 * request's id and its route. Outside a request, pass NULL. Control bytes are escaped, so a
 * client's text is safe as an argument; a line is cut at 8 KiB. It never waits for the disk and
 * leaves errno alone. Any thread. */
EG_API void eg_log(eg_request *req, eg_level level, const char *format, ...) EG_PRINTF(3, 4);

#ifdef __cplusplus
}
#endif

#endif
