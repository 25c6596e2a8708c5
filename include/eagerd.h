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
 * These rules hold for every function, unless its comment says otherwise.
 *
 * Threads.   Handlers run concurrently, each on a worker thread, and may block. Guard what they
 *            share. A request is used by one thread at a time, unless it is suspended.
 * Ownership. What you pass in is copied. What you get from a request belongs to the server and
 *            lasts until the handler and its cleanups have returned; never free or change it.
 * Lifetime.  A request ends when its handler has returned, or if it is suspended at eg_finish. The
 *            eg_request pointer is a handle with a serial number, so a later call on it reaches no
 *            other client: it is logged with its route, and gives EG_ECLOSED, NULL or "". A handle
 *            comes round again only after 67 million more requests in the same memory (16,384 on
 *            32-bit systems), and then for just one of them.
 * Errors.    A function that returns int gives 0 or a negative EG_E* code. One that asks a question
 *            ("Not 0 if ...") cannot fail. `req` and `mount` must not be NULL, but see eg_add_job.
 *            A C++ exception must not leave a handler or a callback; eagerd.hpp catches it.
 * Names.     Of what can be repeated, eg_X gives the first and eg_X_at the one at an index. All
 *            names that start with eg_ or EG_ are the server's.
 * Structs.   Later versions may append fields, so name those that you set.
 */
#ifndef EAGERD_H
#define EAGERD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A module loads if its major equals the server's and its minor is no higher. */
#define EG_ABI_MAJOR 1
#define EG_ABI_MINOR 1

#define EG_API __attribute__((visibility("default")))
#define EG_PRINTF(string, first) __attribute__((__format__(__printf__, string, first)))

typedef struct eg_module eg_module;   /* a loaded module */
typedef struct eg_mount eg_mount;     /* a module at a <Location>, by SetHandler or Filter */
typedef struct eg_request eg_request; /* one request and its response */

/* ---- Errors ---- */

/* Clear of -1 and of negated errno values, so that a module's own codes are not mistaken for them.
 */
enum {
    EG_EINVAL = -1001,    /* an argument is not valid */
    EG_ENOMEM = -1002,    /* out of memory */
    EG_ESTATE = -1003,    /* not allowed at this point, such as a second response */
    EG_ELIMIT = -1004,    /* a stated limit would be passed */
    EG_EIO = -1005,       /* the server's disk failed; the error log says how */
    EG_ECLOSED = -1006,   /* the client has gone, or the server has answered it */
    EG_EREPLY = -1007,    /* an error reply is ready, as for bad input; return this to send it */
    EG_ETIMEDOUT = -1008, /* a suspension's timeout has passed */
    EG_ESTOPPING = -1009, /* a reload or a stop ends the request */
    EG_EBUSY = -1010,     /* a task never ran: no room, too long a wait, or the process is ending */
    EG_ECRASHED = -1011,  /* a task has crashed */
};

/* A short description of an error code. Never NULL, valid for ever. Any thread. */
EG_API const char *eg_strerror(int error);

/* ---- The module ---- */

/* What a directive's value is, and the field that it needs. */
typedef enum eg_type {
    EG_TEXT = 1, /* const char *, which lasts until after fini */
    EG_PATH,     /* the same, made absolute from ServerRoot */
    EG_NUMBER,   /* int or long long, like the rest */
    EG_SIZE,     /* bytes; written with K, M or G */
    EG_DURATION, /* milliseconds; written with ms, s, m or h */
    EG_FLAG,     /* 1 or 0; written On or Off */
    EG_WORDS,    /* const char *const *, up to 64 and then a NULL; a fallback is one word */
    EG_FOLDER,   /* an EG_PATH that must be a folder at a deploy; it may be gone at a respawn */
} eg_type;

/* The `flags` of a directive, and of the rules and options of eagerd_hooks.h. Each struct says
 * which it takes, and any other fails the load. Without an _ONLY, a line may stand at the top level
 * and in a <Location>. */
enum {
    EG_REQUIRED = 1,
    EG_SERVER_ONLY = 2,
    EG_LOCATION_ONLY = 4,
    EG_SECRET = 8,   /* the config must give it as env:VARIABLE or file:PATH */
    EG_ADDS_UP = 16, /* a later line does not replace an earlier one */
};

/* A directive of the module's own. A mount gets the value of its own <Location>, else of the
 * nearest one around it, else of the top level, else the fallback, else 0 or NULL.
 *
 *     static const eg_directive directives[] = {
 *         {"PageSize", EG_NUMBER, EG_FIELD(struct shop, page_size), .fallback = "20", .min = 1,
 *          .max = 500, .help = "Items on a page"},
 *         {0},
 *     };
 */
typedef struct eg_directive {
    const char *name; /* letters and digits; NULL ends the table */
    eg_type type;
    size_t offset, size;  /* from EG_FIELD */
    int type_class;       /* likewise */
    const char *fallback; /* the default, as a user would write it */
    long long min, max;   /* unless min is negative, a max of 0 is all that the field can hold */
    unsigned flags;   /* EG_REQUIRED, EG_SERVER_ONLY, EG_LOCATION_ONLY; for EG_TEXT, EG_SECRET */
    const char *help; /* for eagerd -L */
} eg_directive;

#define EG_FIELD(type, field)                                                                      \
    .offset = offsetof(type, field), .size = sizeof(((type *)0)->field),                           \
    .type_class = __builtin_classify_type(((type *)0)->field)

/* Filled in by EG_MODULE. Every field is optional. The first four callbacks run on the main thread.
 */
typedef struct eg_descriptor {
    unsigned abi_major, abi_minor;
    const char *name;

    /* Once per serving process, before any init. Each reload starts a new process while the old one
     * still runs. A result other than 0 fails the start or the reload. */
    int (*start)(eg_module *module);
    /* Once per serving process, after the last fini, if start succeeded. */
    void (*stop)(eg_module *module);
    /* Once per mount, before any traffic. A result other than 0 fails the start or the reload. */
    int (*init)(eg_mount *mount);
    /* Once per mount whose init succeeded, after every handler and task has returned. If one never
     * does, or after a crash, neither fini nor stop is called. */
    void (*fini)(eg_mount *mount);

    /* If state_size is not 0, each mount starts with that many zeroed bytes as its state, aligned
     * like malloc's, with the directives' values stored in them. The server frees them after fini.
     */
    const eg_directive *directives;
    size_t state_size;

    /* Makes what eg_thread_state gives, on the worker thread that needs it. NULL is a failure. */
    void *(*thread_init)(eg_mount *mount);
    /* Destroys that, on the same thread, when the thread retires and at the latest before fini. */
    void (*thread_fini)(void *state);

    /* Runs around the handler wherever a Filter directive names the module. Each of those is a
     * mount too, with its own init and state. It answers like a handler, or calls eg_next. */
    int (*filter)(eg_request *req);

    /* Not 0: its handlers and jobs run on the executor "admin", whatever the locations around its
     * mount say. An Executor line at the mount or inside it still holds. */
    int runs_on_admin;

    /* The rest extend the server itself, and eagerd_hooks.h has their types. */
    const struct eg_interceptor *interceptor; /* acts wherever its directives stand */
    const struct eg_provider *providers;      /* a table of what Require lines can name */
    const struct eg_collector *collectors;    /* likewise for Collect */
    const struct eg_notifier *notifiers;      /* for Notify */
    const struct eg_centre *centres;          /* for ConfigCentre */
} eg_descriptor;

/* Declares the module, once, at file scope. NAME is what LoadModule and SetHandler call it. C++
 * wants the fields in the order above. */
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

/* Sets a response and returns 0. Or it returns EG_EREPLY from the function that gave it. Any other
 * result, or no response, gives a logged 500. */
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
 * Only from init (else EG_ESTATE). EG_EINVAL for a malformed pattern, one of over 32 segments, or
 * one that ties with another; that fails the start with the cause, whatever init returns. */
EG_API int eg_route(eg_mount *mount, const char *pattern, eg_handler handler);

/* eg_route for a handler that starts as soon as the head has arrived, and takes the body by eg_read
 * as it comes, in constant memory. LimitRequestBody still applies. A slow client holds its worker.
 */
EG_API int eg_route_streamed(eg_mount *mount, const char *pattern, eg_handler handler);

/* The path of the mount's <Location>: "/", or like "/notes". Lasts until after fini. Any thread. */
EG_API const char *eg_mount_path(eg_mount *mount);

/* Keeps a pointer for this mount; a module mounted twice has two. What it points to stays yours:
 * free it in fini. Only from init, and only without a state_size (else EG_ESTATE). */
EG_API int eg_mount_set_state(eg_mount *mount, void *state);

/* That pointer, or the struct of state_size, or NULL. Any thread. */
EG_API void *eg_mount_state(eg_mount *mount);

/* The same pointer, for the mount whose handler or filter is running, or added this cleanup. */
EG_API void *eg_state(eg_request *req);

/* What thread_init made for this thread and this mount: the place for a database connection. It is
 * made on first use. NULL if that fails, and the next call tries again; also NULL outside the
 * handler's own thread. */
EG_API void *eg_thread_state(eg_request *req);

/* ---- Reading the request ---- */

/* The method as sent. It is "HEAD" when a GET route serves a HEAD request. Never NULL. */
EG_API const char *eg_method(eg_request *req);

/* The whole path, mount included, or that of the last eg_forward: percent-decoded once, then with
 * dot segments resolved and doubled slashes merged. It starts with '/' and may hold any byte but
 * NUL. Never NULL. */
EG_API const char *eg_path(eg_request *req);

/* The request target as sent, with its query. Never NULL. */
EG_API const char *eg_target(eg_request *req);

/* "https" if the request has come over TLS, else "http". */
EG_API const char *eg_scheme(eg_request *req);

/* Like "HTTP/1.1" or "HTTP/2.0". Never NULL. */
EG_API const char *eg_protocol(eg_request *req);

/* The client's IP address, like "192.0.2.7" or "2001:db8::7": the connection's, or the one that a
 * module such as remoteip has put in its place. Never NULL. */
EG_API const char *eg_peer(eg_request *req);

/* Who the client has proved to be, as under "Require valid-user"; else NULL. */
EG_API const char *eg_user(eg_request *req);

/* For a provider or a filter that has checked who the client is: sets that name, which is also the
 * access log's %u. EG_EINVAL for NULL; EG_ENOMEM. */
EG_API int eg_set_user(eg_request *req, const char *name);

/* The id that the logs and the response's X-Request-Id show. It is the request's own X-Request-Id
 * if that is 1 to 64 letters, digits, '-', '_', '.' and ':'; else the trace id of a valid
 * traceparent; else new. So a client can choose it, and it need not be unique. Never NULL. */
EG_API const char *eg_request_id(eg_request *req);

/* What {name} or {name...} matched, decoded. NULL if the route's pattern has no such name. */
EG_API const char *eg_path_param(eg_request *req, const char *name);

/* The first value of a query parameter, decoded, '+' too. Letter case matters in the name. A '%'
 * that begins no escape stays as it is. "" for "?name" and "?name="; NULL if absent. */
EG_API const char *eg_query(eg_request *req, const char *name);

/* The value at `index`, counting from 0, of a repeated parameter. NULL past the last. */
EG_API const char *eg_query_at(eg_request *req, const char *name, size_t index);

/* Reads the path parameter of that name, or else the query's, as a decimal integer from `min` to
 * `max`. If there is none, `*value` is the default; to require one, start with a value outside the
 * range. EG_EREPLY, with a 400 that names the parameter; `*value` is then unchanged. */
EG_API int eg_integer(eg_request *req, const char *name, long long min, long long max,
                      long long *value);

/* The value of the first header line of that name, in any letter case, without the blanks around
 * it. NULL if absent. Trailers are never seen. */
EG_API const char *eg_header(eg_request *req, const char *name);

/* The line at `index`, counting from 0, of a repeated header. NULL past the last. */
EG_API const char *eg_header_at(eg_request *req, const char *name, size_t index);

/* The Content-Type in lower case and without its parameters, like "application/json". "" if there
 * is none. Never NULL. */
EG_API const char *eg_media_type(eg_request *req);

/* The whole body, however it was sent, and the same on every call. It has fully arrived before the
 * handler starts. `*data` is never NULL, and a NUL that `*size` does not count follows it.
 * EG_EINVAL for a NULL argument; EG_EIO if a body spooled to disk cannot be read back; EG_ESTATE on
 * a route of eg_route_streamed. */
EG_API int eg_body(eg_request *req, const void **data, size_t *size);

/* For a handler that parses the body itself: EG_EREPLY, with a 415 that names the coding, if the
 * request has a Content-Encoding such as gzip. The server never decodes a body. */
EG_API int eg_check_unencoded(eg_request *req);

/* The most bytes that a body may have at this location, by LimitRequestBody; 0 if there is no
 * limit. A larger one gets 413 and never reaches the handler, so a page can check before it sends.
 */
EG_API long long eg_body_limit(eg_request *req);

/* The next bytes of the body, on any route. It waits until there is at least one, and `*size` is 0
 * only at the end. EG_EREPLY, with its 400, 408 or 413, if the body turns out malformed, cut short,
 * too slow or too large; EG_ECLOSED; EG_EINVAL for a NULL argument or a `capacity` of 0. Only one
 * thread may read at a time. */
EG_API int eg_read(eg_request *req, void *buffer, size_t capacity, size_t *size);

/* Not 0 once the work is no longer wanted: RunTimeout has passed, the client has reset the
 * connection, or the server is about to reach its drain deadline. A handler that takes long should
 * ask now and then, and return EG_ECLOSED. It costs no system call. Any thread. */
EG_API int eg_should_give_up(eg_request *req);

/* The milliseconds until RunTimeout or a drain will ask the handler to give up: a timeout to pass
 * on to a database or to poll. INT_MAX if there is no limit; 0 once it has passed, or the handler
 * has been asked. A live change or a reload may shorten it later. Any thread. */
EG_API int eg_time_left_ms(eg_request *req);

/* ---- Responding ---- */

/* Sets a response header, in place of any of that name. Call it before or after eg_send. A NULL
 * value only removes.
 * EG_EINVAL if the name is not an HTTP token, if the value has a CR, LF or other control byte, or
 * for a header that frames the message, which the server owns: Content-Length, Transfer-Encoding,
 * Connection, Keep-Alive, Trailer and Upgrade. EG_ELIMIT past 64 KiB of headers; EG_ENOMEM;
 * EG_ECLOSED if the client has gone or has been answered, which the handler may return without a
 * logged error. */
EG_API int eg_set_header(eg_request *req, const char *name, const char *value);

/* Like eg_set_header, but adds a line beside those of that name, as Set-Cookie needs. */
EG_API int eg_add_header(eg_request *req, const char *name, const char *value);

/* Sets the response, which leaves when the handler and its filters have returned. `status` is from
 * 200 to 599; the body is left out for HEAD, 204, 205 and 304. A NULL `content_type` sets none.
 * `data` may be NULL if `size` is 0. EG_ESTATE if a response is set already; and the errors of
 * eg_set_header. */
EG_API int eg_send(eg_request *req, int status, const char *content_type, const void *data,
                   size_t size);

/* eg_send for a string, as "text/plain; charset=utf-8" unless you have set a Content-Type. */
EG_API int eg_text(eg_request *req, int status, const char *text);

/* eg_text with printf's formatting, of any length. */
EG_API int eg_textf(eg_request *req, int status, const char *format, ...) EG_PRINTF(3, 4);

/* eg_send for `size` bytes of a regular file, from `offset`; a size of -1 is all the rest. The
 * kernel sends them, and a slow client holds no worker. The server takes over `fd` and closes it,
 * also on failure. If the file shrinks meanwhile, the connection is cut. EG_EINVAL unless `fd` is a
 * regular file that is open for reading and has those bytes. */
EG_API int eg_send_file(eg_request *req, int status, const char *content_type, int fd,
                        long long offset, long long size);

/* Adds to the body that eg_send_file has set: `text`, unless it is NULL, and then `size` more bytes
 * of the same file, from `offset`. It is for multipart/byteranges and the like, and a slow client
 * still holds no worker. EG_ESTATE if the response is no file; EG_EINVAL as eg_send_file;
 * EG_ENOMEM. */
EG_API int eg_append_file_range(eg_request *req, const char *text, long long offset,
                                long long size);

/* Like openat for a file that exists, but the path cannot lead out of `folder`, not even while
 * links change. A symbolic link, relative or absolute, is followed if it leads to something inside.
 * So it gives a descriptor with O_CLOEXEC, or -1 with errno, which is EXDEV for a path that leads
 * out. It needs Linux 5.6. Any thread. */
EG_API int eg_open_below(int folder, const char *path, int flags);

/* Prepares an error reply with a status from 400 to 599 and a printf-formatted cause, and returns
 * EG_EREPLY. The reply is sent if the handler returns that, so a helper can fail a request from any
 * depth, and a handler that carries on instead has lost nothing. It is plain text, in place of any
 * response set so far, and keeps the headers that do not describe that one's body. From 500 on, the
 * cause goes to the error log and not to the client. EG_EINVAL for another status; EG_ENOMEM. */
EG_API int eg_error(eg_request *req, int status, const char *format, ...) EG_PRINTF(3, 4);

/* ---- Responding piece by piece ---- */

/* Sends the status and the headers now, and the body as it is written. The response ends when the
 * handler returns 0, or at eg_finish. After a failure the connection is cut, so the client can
 * tell. From here on, setting a header gives EG_ESTATE, or in a filter does nothing. Errors as
 * eg_send. */
EG_API int eg_stream(eg_request *req, int status, const char *content_type);

/* Adds to that body. While the client is 128 KiB behind, it waits. EG_ECLOSED once the client has
 * gone or has read nothing for Timeout, and for HEAD; EG_ESTATE before eg_stream; EG_ENOMEM. */
EG_API int eg_write(eg_request *req, const void *data, size_t size);

/* eg_write for one server-sent event, in a stream of the type "text/event-stream". `data` may have
 * several lines. `name` and `id` may be NULL; EG_EINVAL if one has a line break. EG_ELIMIT past
 * 1 MiB. On a suspended request it never waits for the client, so one thread can serve thousands: a
 * client that is 1 MiB behind is cut instead. A reload or a stop ends every event stream cleanly.
 */
EG_API int eg_event(eg_request *req, const char *name, const char *id, const char *data);

/* ---- Responding later, without a thread ---- */

/* `why` is EG_ECLOSED if the client has left, EG_ETIMEDOUT or EG_ESTOPPING. */
typedef void (*eg_interrupted)(eg_request *req, int why);

/* Lets the handler return 0 without a response, or with its stream open. Any threads may then use
 * the request, even at once, and its pointers last until eg_finish. Every eg_suspend that returns 0
 * needs one eg_finish, whatever happens in between.
 *
 * If the client leaves, `timeout_ms` passes (0: never) or the server must stop, `interrupted` is
 * called, once, on a thread of the server's, after the handler has returned. It may be NULL, and
 * should be brief. It may respond and finish. Unless it finishes, the server answers 504 or 503, or
 * ends the stream, and later writes give EG_ECLOSED. It can overlap or just follow an eg_finish on
 * another thread; the request then lasts until it has returned.
 *
 * EG_ECLOSED if the client has gone already; EG_ESTATE on a second call, or outside the handler's
 * thread; EG_EINVAL for a negative timeout; EG_ENOMEM. */
EG_API int eg_suspend(eg_request *req, int timeout_ms, eg_interrupted interrupted);

/* Ends a suspended request as if its handler had returned `result`. That may also be the `why` of
 * an interruption, or a task's EG_EBUSY, which gives 503. It never waits for the client.
 * The request ends here: see "Lifetime" above. EG_ESTATE on a second call, which is logged unless
 * `interrupted` makes it, and for a request that is not suspended. */
EG_API int eg_finish(eg_request *req, int result);

/* ---- Forwarding ---- */

/* An internal redirect, like a servlet's forward: the request starts again at `path` of the same
 * host, under that path's Redirect, Require, LimitRequestBody, filters and interceptors. Return its
 * result: after 0 there is a response, be it the 403 or 404 of that path, unless the new handler
 * has suspended the request.
 *
 * `path` is decoded, like eg_path's. `query` is as in a URL, without the '?'; NULL keeps the one
 * there is. The method, headers, body, eg_target, attributes and user stay, and so do the response
 * headers set so far. It all runs inside the call, on this thread and so on this executor. A filter
 * that both paths have runs again there, inside its own eg_next.
 *
 * For a handler, or a filter in place of eg_next. EG_EINVAL unless `path` starts with '/' and has
 * no empty, "." or ".." segment; EG_ESTATE once there is a response, after eg_suspend, and on a
 * route of eg_route_streamed; EG_ELIMIT for a request's eleventh; EG_ECLOSED; EG_ENOMEM. */
EG_API int eg_forward(eg_request *req, const char *path, const char *query);

/* ---- Filters ---- */

/* Runs the remaining filters and the handler. There is a response afterwards, whatever they
 * returned: a failure has become its 4xx or 500. The filter may then change headers, and replace
 * the response once by eg_send, eg_text or eg_textf; a NULL content type keeps the one there is.
 * A stream cannot be replaced, and a suspended request may have no response yet.
 * EG_ESTATE outside a filter, on a second call, or once there is a response. */
EG_API int eg_next(eg_request *req);

/* The response so far: its status, or 0 if none is set. `data` and `size` may be NULL. A NUL that
 * `*size` does not count follows `*data`. With no response, or for a file or a stream, whose bytes
 * are not in memory, `*data` is NULL and `*size` is 0. */
EG_API int eg_response(eg_request *req, const void **data, size_t *size);

/* The first response header of that name so far, in any letter case. NULL if absent, as are those
 * that the server adds last, such as Date and Content-Length. */
EG_API const char *eg_response_header(eg_request *req, const char *name);

/* The line at `index`, counting from 0, of a repeated one. NULL past the last. */
EG_API const char *eg_response_header_at(eg_request *req, const char *name, size_t index);

/* Keeps a pointer under a name, for the other filters and the handler; the last one set wins. What
 * it points to stays yours, so take it from eg_alloc or eg_format. EG_EINVAL for a NULL name;
 * EG_ENOMEM. */
EG_API int eg_set_attribute(eg_request *req, const char *name, void *value);

/* That pointer, or NULL. */
EG_API void *eg_attribute(eg_request *req, const char *name);

/* ---- Forms, cookies and pages ---- */

/* Reads the first text field of that name from a urlencoded or multipart body, which is parsed once
 * per request. The text is decoded and holds no NUL. It is converted to UTF-8 if the client names
 * another charset, and is otherwise not checked. If there is no such field, `*value` is the
 * default; to require one, start with NULL.
 *
 * EG_EREPLY, for the handler to return: 400 with the cause if the form is malformed or a required
 * field is missing; 415 for another Content-Type, a Content-Encoding or an unknown charset; 413
 * past 1,000 fields and files, 1 MiB of text or 8 KiB of headers in a part. EG_EINVAL for a NULL
 * argument; EG_ENOMEM; the errors of eg_body. After any error, `*value` is unchanged. */
EG_API int eg_form(eg_request *req, const char *name, const char **value);

/* The value at `index`, counting from 0, of a repeated field: NULL past the last, which is no
 * error. Otherwise like eg_form. */
EG_API int eg_form_at(eg_request *req, const char *name, size_t index, const char **value);

/* A file of a multipart form: a part with a file name, a binary type or a NUL byte. Only the server
 * makes one, and may add fields at the end. */
typedef struct eg_upload {
    /* The client's name for it, without folders, and with '_' for each control byte and for a
     * leading '.' or '-'. Never empty. Any client can choose any name, so store under your own. */
    const char *client_name;
    /* What the client claims, in the form of eg_media_type. "" if it claims nothing. */
    const char *media_type;
    const void *data; /* within eg_body's bytes, so it is not aligned and no NUL follows it */
    size_t size;
} eg_upload;

/* The first file of the field of that name: NULL if the user chose none, which is no error. The
 * errors of eg_form. */
EG_API int eg_form_file(eg_request *req, const char *name, const eg_upload **file);

/* The file at `index`, counting from 0, of a field that takes several. NULL past the last. */
EG_API int eg_form_file_at(eg_request *req, const char *name, size_t index, const eg_upload **file);

/* The value of the first cookie of that name, percent-decoded and without quotes around it. Letter
 * case matters. NULL if absent, or if out of memory. A malformed cookie, or one with %00, counts as
 * absent: other programs on the host set cookies too, and must not lock the user out. */
EG_API const char *eg_cookie(eg_request *req, const char *name);

enum {
    EG_COOKIE_PLAIN_HTTP = 1, /* leaves out Secure, for a site that is not behind HTTPS */
    EG_COOKIE_SCRIPTS = 2,    /* leaves out HttpOnly, so that the page's scripts can read it */
    EG_COOKIE_STRICT = 4,     /* SameSite=Strict: not even a link from another site carries it */
};

/* Adds a Set-Cookie with "Path=/; Secure; HttpOnly; SameSite=Lax", as changed by `flags`. The value
 * may be any text: it is percent-encoded, so it cannot add an attribute, and eg_cookie gives it
 * back. A `max_age_s` of 0 lasts for the browser's session. A NULL value deletes the cookie.
 *
 * EG_EINVAL if the name is not an HTTP token, for a negative age or an unknown flag, or for
 * EG_COOKIE_PLAIN_HTTP with a name that starts with __Host- or __Secure-. EG_ELIMIT if the name and
 * the encoded value pass 4,096 bytes, which browsers drop. The errors of eg_set_header. */
EG_API int eg_set_cookie(eg_request *req, const char *name, const char *value, int max_age_s,
                         unsigned flags);

/* Sets a response without a body that sends the client to `location`, a URL that may be relative.
 * `status` is 301, 302, 303 (the one to follow a form), 307 or 308. Bytes that a URL cannot hold
 * are percent-encoded, so none can split the header. Where it leads is not checked. EG_EINVAL for
 * another status or a NULL or empty location; the errors of eg_send. */
EG_API int eg_redirect(eg_request *req, int status, const char *location);

/* A copy of the text, in request memory, with & < > " and ' escaped. It is safe between tags and in
 * a quoted attribute, but not as a script, a style or a URL. "" for NULL; NULL if out of memory. */
EG_API const char *eg_escape_html(eg_request *req, const char *text);

/* ---- Comparing protocol text ---- */

/* strncasecmp for ASCII. The C library's follows the locale, which any module may set for the whole
 * process, and in a Turkish one "ID" is not "id". Any thread. */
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

/* Likewise strcasecmp. */
static inline int eg_strcasecmp(const char *a, const char *b) {
    return eg_strncasecmp(a, b, SIZE_MAX);
}

/* ---- Memory that ends with the request ---- */

/* Zeroed memory, aligned like malloc's and freed with the request. NULL if out of memory. */
EG_API void *eg_alloc(eg_request *req, size_t size);

/* A printf-formatted string in such memory. NULL if out of memory. */
EG_API char *eg_format(eg_request *req, const char *format, ...) EG_PRINTF(2, 3);

/* Calls cleanup(data) on the handler's thread once it and its filters have returned, whatever the
 * result, and before the response leaves. The last one added runs first. On EG_ENOMEM it has been
 * called already, so nothing leaks; EG_EINVAL if `cleanup` is NULL. For a suspended request it is
 * called after eg_finish, on a thread of the server's. */
EG_API int eg_add_cleanup(eg_request *req, void (*cleanup)(void *data), void *data);

/* ---- Background work ---- */

/* A kind of task, with its executor. It lasts until the module's stop has returned. */
typedef struct eg_job eg_job;

/* Declares a job. `name` is for logs and reports: 1 to 64 letters, digits, '-', '_' and '.'.
 * `executor` names an <Executor>; NULL is that of the mount's location.
 *
 * `run` does one task, on a worker, and may block. `done` is then called with its result, exactly
 * once for each task, whatever becomes of it: the place to free `data`. For a task that never ran,
 * the result is EG_EBUSY or the error of eg_submit; if `run` crashes, it is EG_ECRASHED. Then
 * `done` is on another thread, though never an event loop, and should be brief. Without a `done`, a
 * result other than 0 is logged.
 *
 * A task has no request, so it passes NULL for one to eg_log, eg_request_id, eg_state,
 * eg_thread_state, eg_should_give_up and eg_time_left_ms, which then answer for the task. Only the
 * last two, eg_log and eg_request_id have anything to say for NULL outside a task.
 *
 * Only from init, else NULL. Also NULL for a bad or repeated name, a NULL `run` or an unknown
 * executor; that fails the start with the cause, whatever init returns. */
EG_API eg_job *eg_add_job(eg_mount *mount, const char *name, const char *executor,
                          int (*run)(void *data), void (*done)(void *data, int result));

/* Submits a task, and never waits. It takes the id of the request or task that this thread is
 * running, else a new one. `data` is not copied, and must outlast a request that ends first. fini
 * waits for every task. Any thread.
 * EG_EBUSY if the executor is full or the process is ending; EG_ESTATE before it serves, as in
 * init; EG_ENOMEM. On each of these, `done` has been called already, on this thread, so nothing
 * leaks. EG_EINVAL if `job` is NULL. */
EG_API int eg_submit(eg_job *job, void *data);

/* Has the server submit the job, with NULL as its data, while this process serves: at once if it
 * has not run since the server started, and then `period_ms` after each run began. These runs never
 * overlap, and reloads and crashes do not disturb their rhythm. One that is missed is not made up.
 * Only from init (else EG_ESTATE). EG_EINVAL if `job` is NULL; and for a period outside 1 ms to a
 * year, which fails the start. */
EG_API int eg_repeat(eg_job *job, long long period_ms);

/* ---- Logging ---- */

typedef enum eg_level {
    EG_LOG_ERROR = 3,
    EG_LOG_WARN = 4,
    EG_LOG_NOTICE = 5, /* written whatever LogLevel says */
    EG_LOG_INFO = 6,
    EG_LOG_DEBUG = 7,
} eg_level;

/* Writes a line to the error log if LogLevel lets it, with the module's name, the client, the
 * request's id and its route. Outside a request, pass NULL. Control bytes are escaped, so a
 * client's text is safe as an argument; a line is cut at 8 KiB. It never waits for the disk and
 * leaves errno alone. Any thread. */
EG_API void eg_log(eg_request *req, eg_level level, const char *format, ...) EG_PRINTF(3, 4);

#ifdef __cplusplus
}
#endif

#endif
