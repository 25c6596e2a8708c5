/* Asking one address of a config centre over HTTP. A watch has its process to itself, so running
 * out of memory here ends that, and the server starts another. */
#pragma once

#include "transfer.h"

#include <jansson.h>
#include <stdlib.h>

#define CERT_OPTION                                                                                \
    { "cert", 0, "The absolute path of a PEM file with a client certificate" }
#define CERT_KEY_OPTION                                                                            \
    { "cert-key", 0, "The same for its key, if that is not in the first" }
#define TLS_OPTIONS CA_OPTION, CERT_OPTION, CERT_KEY_OPTION

struct client {
    eg_watch *watch;
    const eg_options *options;
    /* Optional. It asks with is_login, and calls client_keep_credential. It is called before the
     * first question, and again when the centre no longer takes that credential. */
    bool (*log_in)(struct client *client);
    /* Optional. Whether the last reply asks for a new login in another way than by 401 or 403. */
    bool (*is_login_stale)(const struct client *client);
    const char *wanted_header; /* or NULL */

    char *prefix; /* the address's path, without a last slash */

    struct reply {
        long status; /* 0 if the wait ran out first */
        char *body;  /* ends in a NUL */
        size_t size;
        json_t *json;     /* or NULL */
        char header[128]; /* the value of wanted_header, or "" */
        bool is_cut;
    } reply; /* the last */

    /* The rest is client.c's. */
    CURL *curl;
    CURLU *url;
    char *origin, *credential;
    json_t *texts;
    const struct question *question;
    size_t lines_taken;
    size_t absences; /* answers in a row that there is no such key, until that is believed */
    bool has_heard_enough, has_logged_in, has_had_reply;
};

struct question {
    const char *target;     /* follows the prefix, and is sent as it is */
    const char *body;       /* makes it a POST: of JSON if it begins with '{', or else of a form */
    const char *headers[3]; /* whole lines, up to a NULL */
    int wait_ms;            /* the most that a watch lasts; running out of it is no failure */
    bool is_login, is_for_the_value;
    /* Optional, for a 200 that does not end. Given each line's JSON or NULL; false hangs up. */
    bool (*take_line)(const json_t *line, void *context);
    void *context;
};

/* NULL, or what is wrong with the address or TLS_OPTIONS. */
const char *client_check(const char *address, const eg_options *options);

/* Calls `round` until it fails, and returns an error code. The caller has set the fields above
 * `prefix`. `usual_prefix` is for an address without a path. */
int client_run(struct client *client, const char *usual_prefix,
               bool (*round)(struct client *client));

/* False if no reply has come, and the watch's answer then says why. */
bool client_ask(struct client *client, struct question question);

/* Like eg_watch_report, except that one answer that there is no such key is not believed: a lock,
 * an exception or a gateway can cause that too. It then pauses and returns false, and the caller
 * must read the key again before it waits for a change. */
bool client_report(struct client *client, const void *value, size_t size, const char *version);

/* Puts the reply's status and verdict in the watch's answer, and returns false. `what` is what has
 * been tried, like "reading the key"; `centre` is the product's name. */
bool client_complain(struct client *client, const char *what, const char *centre);

/* A whole header line for every later question. */
void client_keep_credential(struct client *client, const char *line);

/* These last until the round ends. */
const char *client_format(struct client *client, const char *format, ...) EG_PRINTF(2, 3);
const char *client_escape(struct client *client, const char *text);
const char *client_base64(struct client *client, const void *bytes, size_t size);
const char *client_json(struct client *client, json_t *taken);

/* An option's value. */
static inline const char *client_option(const struct client *client, const char *name,
                                        const char *otherwise) {
    const char *value = eg_option_value(client->options, name);
    return value ? value : otherwise;
}

/* Or NULL. */
static inline const char *string_at(const json_t *object, const char *field) {
    return json_string_value(json_object_get(object, field));
}

static inline void *needed(void *pointer) {
    if (!pointer)
        abort();
    return pointer;
}
