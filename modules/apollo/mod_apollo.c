/* Watches a namespace through an Apollo config service's notifications. */
#include "../common/client.h"
#include "../common/clock.h"
#include "../common/text.h"

#include <ctype.h>
#include <openssl/hmac.h>

enum {
    EVERY_MS = 90000, /* Apollo itself ends a quiet wait after a minute */
    FIRST_WAIT_MS = 500,
};

struct apollo {
    struct client client;
    const char *app, *cluster;
    json_int_t notification; /* the last one's id, or -1 */
    json_t *messages;        /* from the last notification, or NULL */
    bool has_begun;
};

/* The signature covers the path and the query as they are sent. */
static bool send_signed(struct apollo *apollo, struct client_request request) {
    struct client *client = &apollo->client;
    const char *secret = eg_option_value(client->options, "secret");
    request.headers[0] = "Accept: application/json";
    if (secret) {
        unsigned char hash[EVP_MAX_MD_SIZE];
        unsigned size;
        long long now_ms = clock_ms(CLOCK_REALTIME);
        const char *text =
            client_format(client, "%lld\n%s%s", now_ms, client->prefix, request.target);
        or_abort(HMAC(EVP_sha1(), secret, (int)strlen(secret), (const unsigned char *)text,
                      strlen(text), hash, &size));
        request.headers[1] = client_format(client, "Timestamp: %lld", now_ms);
        request.headers[2] = client_format(client, "Authorization: Apollo %s:%s", apollo->app,
                                           client_base64(client, hash, size));
    }
    return client_send(client, request);
}

/* ---- Notifications ---- */

static bool take_notification(struct apollo *apollo, const json_t *notification) {
    const json_t *id = json_object_get(notification, "notificationId");
    json_t *messages = json_object_get(notification, "messages");
    if (!json_is_integer(id))
        return false;
    const char *name = client_format(&apollo->client, "%s+%s+%s", apollo->app, apollo->cluster,
                                     apollo->client.watch->key);
    apollo->notification = json_integer_value(id);
    json_decref(apollo->messages);
    apollo->messages = json_is_object(messages)
                           ? json_incref(messages)
                           : json_pack("{s{sI}}", "details", name, apollo->notification);
    return true;
}

static bool await_notification(struct apollo *apollo, int wait_ms) {
    struct client *client = &apollo->client;
    const char *known =
        client_json(client, json_pack("[{ss sI}]", "namespaceName", client->watch->key,
                                      "notificationId", apollo->notification));
    const char *target =
        client_format(client, "/notifications/v2?appId=%s&cluster=%s&notifications=%s",
                      client_escape(client, apollo->app), client_escape(client, apollo->cluster),
                      client_escape(client, known));
    if (!send_signed(apollo, (struct client_request){.target = target, .wait_ms = wait_ms}))
        return false;
    long status = client->reply.status;
    return status == 0 || status == 304 ||
           (status == 200 && take_notification(apollo, json_array_get(client->reply.json, 0))) ||
           client_fail(client, "watching the namespace", "Apollo");
}

/* ---- The value ---- */

static void put_on_one_line(FILE *out, const char *text) {
    for (; text && *text; text++)
        fputc(iscntrl((unsigned char)*text) ? ' ' : *text, out);
}

/* Reports a text namespace's single item, "content", or else the items as NAME=VALUE lines. */
static void report(struct client *client, json_t *items, const char *release) {
    const json_t *content = json_object_get(items, "content");
    if (json_is_string(content) && json_object_size(items) == 1) {
        client_report(client, json_string_value(content), json_string_length(content), release);
        return;
    }
    struct memstream lines;
    const char *name;
    json_t *value;
    if (!memstream_open(&lines))
        abort();
    json_object_foreach (items, name, value) {
        put_on_one_line(lines.out, name);
        fputc('=', lines.out);
        put_on_one_line(lines.out, json_string_value(value));
        fputc('\n', lines.out);
    }
    char *text = or_abort(memstream_close(&lines));
    client_report(client, text, lines.size, release);
    free(text);
}

/* Without `messages`, a node may answer from a cache that is behind the notification. */
static bool ask_for_namespace(struct apollo *apollo) {
    struct client *client = &apollo->client;
    const char *target = client_format(
        client, "/configs/%s/%s/%s", client_escape(client, apollo->app),
        client_escape(client, apollo->cluster), client_escape(client, client->watch->key));
    if (apollo->messages)
        target = client_format(
            client, "%s?messages=%s", target,
            client_escape(client, client_json(client, json_incref(apollo->messages))));
    return send_signed(apollo, (struct client_request){.target = target, .is_for_the_value = true});
}

/* Apollo's 404 is Spring's JSON error, while a proxy's 404 is an HTML page. */
static bool says_it_is_absent(const struct reply *reply) {
    return reply->status == 404 &&
           json_integer_value(json_object_get(reply->json, "status")) == reply->status;
}

/* The first notification comes at once, and proves that this is a config service, not the
 * portal. */
static bool read_and_wait(struct client *client) {
    struct apollo *apollo = (struct apollo *)client;
    const struct reply *reply = &client->reply;
    if ((!apollo->has_begun && !await_notification(apollo, FIRST_WAIT_MS)) ||
        !ask_for_namespace(apollo))
        return false;
    apollo->has_begun = true;
    json_t *items = json_object_get(reply->json, "configurations");
    if (reply->status == 200 && json_is_object(items))
        report(client, items, string_at(reply->json, "releaseKey"));
    else if (!says_it_is_absent(reply))
        return client_fail(client, "reading the namespace", "Apollo");
    else if (!client_report(client, NULL, 0, NULL))
        return true;
    return await_notification(apollo, client->watch->every_ms);
}

/* ---- The module ---- */

static int watch_key(eg_watch *watch, const eg_options *options) {
    struct apollo apollo = {.client = {.watch = watch, .options = options}, .notification = -1};
    apollo.app = eg_option_value(options, "app");
    apollo.cluster = client_option(&apollo.client, "cluster", "default");
    int error = client_run(&apollo.client, "", read_and_wait);
    json_decref(apollo.messages);
    return error;
}

static const char *check(const char *address, const char *key, const eg_options *options) {
    json_t *name = json_string(key);
    bool is_a_name = name && !strchr(key, '/');
    json_decref(name);
    return is_a_name ? client_check(address, options)
                     : "the key is a namespace's name, like pools or pools.txt";
}

static const eg_option known_options[] = {
    {"app", EG_REQUIRED, "The AppId"},
    {"cluster", 0, "The cluster; default by default"},
    {"secret", EG_SECRET, "The app's access key, if it has one"},
    TLS_OPTIONS,
    {0},
};

static const eg_centre centres[] = {{.type = "apollo",
                                     .options = known_options,
                                     .check = check,
                                     .watch = watch_key,
                                     .every_ms = EVERY_MS},
                                    {0}};

EG_MODULE(apollo, .centres = centres);
