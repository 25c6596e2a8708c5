/* Watches a configuration in Nacos: by long polling through its API v1, or by polling through v3.
 */
#include "../common/client.h"
#include "../common/login.h"

#include <string.h>
#include <unistd.h>

enum {
    LEAST_HOLD_MS = 10000, /* Nacos holds a long poll at least this long */
    BUSY_PAUSE_MS = 100,
    NO_SUCH_KEY = 20004,
};

#define NO_VALUES_MD5 "00000000000000000000000000000000"

struct nacos {
    struct client client;
    bool may_use_v1, may_use_v3;
    const char *group, *namespace;               /* the second is NULL for the public one */
    char md5[sizeof((struct reply *)0)->header]; /* "" while there is no such key */
};

/* The status is 410 if v1 is switched off. */
static bool lacks_that_api(const struct reply *reply) {
    return reply->status == 404 || reply->status == 410 || reply->status == 501;
}

static bool log_in(struct client *client) {
    const struct nacos *nacos = (struct nacos *)client;
    struct client_request request = {
        .target = nacos->may_use_v1 ? "/v1/auth/login" : "/v3/auth/user/login",
        .body = client_format(client, "username=%s&password=%s",
                              client_escape(client, eg_option_value(client->options, "user")),
                              client_escape(client, eg_option_value(client->options, "password"))),
        .is_login = true};
    if (!client_send(client, request))
        return false;
    request.target = "/v3/auth/user/login";
    if (nacos->may_use_v1 && nacos->may_use_v3 && lacks_that_api(&client->reply) &&
        !client_send(client, request))
        return false;
    const char *token = string_at(client->reply.json, "accessToken");
    if (token)
        client_keep_credential(client, client_format(client, "Authorization: Bearer %s", token));
    return token || client_fail(client, "logging in", "Nacos");
}

/* ---- v3 ---- */

static bool poll_v3(struct nacos *nacos) {
    struct client *client = &nacos->client;
    const char *target = client_format(
        client, "/v3/client/cs/config?dataId=%s&groupName=%s&namespaceId=%s",
        client_escape(client, client->watch->key), client_escape(client, nacos->group),
        client_escape(client, nacos->namespace ? nacos->namespace : "public"));
    if (!client_send(client, (struct client_request){.target = target, .is_for_the_value = true}))
        return false;
    const json_t *code = json_object_get(client->reply.json, "code");
    const json_t *data = json_object_get(client->reply.json, "data");
    const json_t *content = json_object_get(data, "content");
    bool is_absent = json_integer_value(code) == NO_SUCH_KEY;
    if (!is_absent &&
        (client->reply.status != 200 || json_integer_value(code) != 0 || !json_is_string(content)))
        return client_fail(client, "reading the key through v3", "Nacos");
    if (client_report(client, is_absent ? NULL : json_string_value(content),
                      json_string_length(content), string_at(data, "md5")))
        usleep((useconds_t)client->watch->every_ms * 1000);
    return true;
}

/* ---- v1 ---- */

/* Nacos checks permissions by these parameters alone, so the listener needs them too. */
static const char *target_v1(struct nacos *nacos, const char *path) {
    struct client *client = &nacos->client;
    return client_format(client, "%s?dataId=%s&group=%s%s%s", path,
                         client_escape(client, client->watch->key),
                         client_escape(client, nacos->group), nacos->namespace ? "&tenant=" : "",
                         nacos->namespace ? client_escape(client, nacos->namespace) : "");
}

/* Nacos decodes the listener's field a second time. */
static const char *listener_field(struct nacos *nacos, const char *md5) {
    struct client *client = &nacos->client;
    const char *field =
        client_format(client, "%s\2%s\2%s%s%s\1", client->watch->key, nacos->group, md5,
                      nacos->namespace ? "\2" : "", nacos->namespace ? nacos->namespace : "");
    char *twice = or_abort(malloc(3 * strlen(field) + 1)), *end = twice;
    for (; *field; field++)
        end += sprintf(end, *field == '%' || *field == '+' ? "%%%02X" : "%c", *field);
    const char *body = client_format(client, "Listening-Configs=%s", client_escape(client, twice));
    free(twice);
    return body;
}

/* The listener answers once the value's MD5 differs from `md5`. */
static bool ask_listener(struct nacos *nacos, const char *md5, bool may_wait) {
    struct client *client = &nacos->client;
    int hold_ms = client->watch->every_ms > LEAST_HOLD_MS ? client->watch->every_ms : LEAST_HOLD_MS;
    return client_send(client,
                       (struct client_request){
                           .target = target_v1(nacos, "/v1/cs/configs/listener"),
                           .body = listener_field(nacos, md5),
                           .headers = {client_format(client, "Long-Pulling-Timeout: %d", hold_ms)},
                           .wait_ms = may_wait ? hold_ms + 1000 : 0});
}

static bool is_from_the_listener(const struct reply *reply) {
    return reply->status == 200 && !strpbrk(reply->body, "<{");
}

static bool ask_for_value(struct nacos *nacos) {
    struct client *client = &nacos->client;
    const char *target = target_v1(nacos, "/v1/cs/configs");
    for (int waited_ms = 0;; waited_ms += BUSY_PAUSE_MS) {
        if (!client_send(client,
                         (struct client_request){.target = target, .is_for_the_value = true}))
            return false;
        if (client->reply.status != 409 || waited_ms >= client->watch->timeout_ms / 2)
            return true;
        usleep(BUSY_PAUSE_MS * 1000); /* 409: the value is being written */
    }
}

static bool watch_v1(struct nacos *nacos) {
    struct client *client = &nacos->client;
    const struct reply *reply = &client->reply;
    if (!ask_for_value(nacos))
        return false;
    /* A 404 means a missing key or a missing API, and only the listener can tell which. */
    bool may_be_absent = reply->status == 404;
    if (may_be_absent && !ask_listener(nacos, NO_VALUES_MD5, false))
        return false;
    if (lacks_that_api(reply) && nacos->may_use_v3) {
        nacos->may_use_v1 = false;
        return true;
    }
    bool is_absent = may_be_absent && is_from_the_listener(reply);
    snprintf(nacos->md5, sizeof nacos->md5, "%s",
             !may_be_absent && reply->status == 200 ? reply->header : "");
    if (!is_absent && !nacos->md5[0])
        return client_fail(client, "reading the key through v1", "Nacos");
    if (!client_report(client, is_absent ? NULL : reply->body, reply->size, nacos->md5))
        return true;
    return ask_listener(nacos, nacos->md5, true) &&
           (reply->status == 0 || is_from_the_listener(reply) ||
            client_fail(client, "watching the key", "Nacos"));
}

/* ---- The module ---- */

static bool read_and_wait(struct client *client) {
    struct nacos *nacos = (struct nacos *)client;
    return nacos->may_use_v1 ? watch_v1(nacos) : poll_v3(nacos);
}

static int watch_key(eg_watch *watch, const eg_options *options) {
    struct nacos nacos = {.client = {.watch = watch,
                                     .options = options,
                                     .log_in = eg_option_value(options, "user") ? log_in : NULL,
                                     .wanted_header = "Content-MD5"}};
    const char *api = client_option(&nacos.client, "api", "auto");
    const char *namespace = client_option(&nacos.client, "namespace", "public");
    nacos.may_use_v1 = eg_strcasecmp(api, "v3") != 0;
    nacos.may_use_v3 = eg_strcasecmp(api, "v1") != 0;
    nacos.group = client_option(&nacos.client, "group", "DEFAULT_GROUP");
    nacos.namespace = strcmp(namespace, "public") == 0 ? NULL : namespace;
    return client_run(&nacos.client, "/nacos", read_and_wait);
}

static const char *check(const char *address, const char *key, const eg_options *options) {
    const char *api = eg_option_value(options, "api"), *problem = login_check(options);
    (void)key;
    if (api && *api && eg_strcasecmp(api, "auto") != 0 && eg_strcasecmp(api, "v1") != 0 &&
        eg_strcasecmp(api, "v3") != 0)
        return "api must be auto, v1 or v3";
    return problem ? problem : client_check(address, options);
}

static const eg_option known[] = {
    {"group", 0, "The configuration's group; DEFAULT_GROUP by default"},
    {"namespace", 0, "The id of its namespace; public by default"},
    {"api", 0, "v1 for long polling, v3 for polling, or auto for v1 if the server has it"},
    USER_OPTION,
    PASSWORD_OPTION,
    TLS_OPTIONS,
    {0},
};

static const eg_centre centres[] = {
    {.type = "nacos", .options = known, .check = check, .watch = watch_key, .every_ms = 5000}, {0}};

EG_MODULE(nacos, .centres = centres);
