/* The HTTP client that the config centre modules share, for one address of a centre. Each watch
 * runs in its own process, so running out of memory just aborts, and the server starts another. */
#pragma once

#include "transfer.h"

#include <jansson.h>
#include <stdlib.h>

/* clang-format off */
#define TLS_OPTIONS CA_OPTION,                                                                     \
    {"cert", 0, "The absolute path of a PEM file with a client certificate"},                      \
    {"cert-key", 0, "The same for its key, if that is not in the first"}
/* clang-format on */

struct client {
    eg_watch *watch;
    const eg_options *options;
    /* Optional. Sends a request with `is_login`, and calls client_keep_credential. It is called
     * before the first request, and again when the centre no longer accepts the credential. */
    bool (*log_in)(struct client *client);
    /* Optional. Whether the last reply asks for a new login other than by 401 or 403. */
    bool (*is_login_stale)(const struct client *client);
    const char *wanted_header; /* a response header to keep in reply.header, or NULL */

    char *prefix; /* the address's path, without a last slash */

    struct reply {
        long status; /* 0 if the wait ran out first */
        char *body;  /* ends in a NUL */
        size_t size;
        json_t *json;     /* or NULL */
        char header[128]; /* the value of wanted_header, or "" */
        bool is_cut;
    } reply; /* the latest reply */

    /* The rest is private to client.c. */
    CURL *curl;
    CURLU *url;
    char *origin, *credential;
    json_t *texts;
    const struct client_request *request;
    size_t lines_taken;
    size_t absences; /* "no such key" replies in a row; see client_report */
    bool wants_no_more, has_logged_in, has_had_reply;
};

struct client_request {
    const char *target;     /* follows the prefix, and is sent as it is */
    const char *body;       /* makes it a POST: of JSON if it begins with '{', or else of a form */
    const char *headers[3]; /* whole lines, up to a NULL */
    int wait_ms;            /* for a long poll: its time limit, which is not a failure */
    bool is_login, is_for_the_value;
    /* Optional, for a streamed 200. Gets each line's JSON or NULL; returning false disconnects. */
    bool (*take_line)(const json_t *line, void *context);
    void *context;
};

/* Checks the address and TLS_OPTIONS. Returns NULL or an error message. */
const char *client_check(const char *address, const eg_options *options);

/* Calls `round` until it fails, and returns an error code. The caller has set the fields above
 * `prefix`. `usual_prefix` is for an address without a path. */
int client_run(struct client *client, const char *usual_prefix,
               bool (*round)(struct client *client));

/* Sends the request and fills in `reply`. False if none came; the watch's answer says why. */
bool client_send(struct client *client, struct client_request request);

/* Like eg_watch_report, but a missing key (a NULL `value`) must be confirmed by further reads,
 * since a lock, an exception or a gateway can cause that reply too. Until then it pauses and
 * returns false, and the caller must read the key again before it waits for a change. */
bool client_report(struct client *client, const void *value, size_t size, const char *version);

/* Puts the reply's status and error message in the watch's answer, and returns false. `what` is
 * what failed, like "reading the key"; `centre` is the product's name. */
bool client_fail(struct client *client, const char *what, const char *centre);

/* Keeps a whole header line, to be sent with every later request. */
void client_keep_credential(struct client *client, const char *line);

/* Each returns a string that lasts until `round` returns. client_json frees `taken`. */
const char *client_format(struct client *client, const char *format, ...) EG_PRINTF(2, 3);
const char *client_escape(struct client *client, const char *text);
const char *client_base64(struct client *client, const void *bytes, size_t size);
const char *client_json(struct client *client, json_t *taken);

/* An option's value, or `otherwise` if it is not given. */
static inline const char *client_option(const struct client *client, const char *name,
                                        const char *otherwise) {
    const char *value = eg_option_value(client->options, name);
    return value ? value : otherwise;
}

/* The string in that field, or NULL. */
static inline const char *string_at(const json_t *object, const char *field) {
    return json_string_value(json_object_get(object, field));
}

static inline void *or_abort(void *pointer) {
    if (!pointer)
        abort();
    return pointer;
}
