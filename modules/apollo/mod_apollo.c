/* Watches a namespace through an Apollo config service's notifications. */
#include "../common/client.h"
#include "../common/text.h"

#include <ctype.h>
#include <openssl/hmac.h>
#include <time.h>

enum {
    EVERY_MS = 90000, /* Apollo itself ends a quiet wait after a minute */
    GLANCE_MS = 500,
};

struct apollo {
    struct client client;
    const char *app, *cluster;
    json_int_t notification; /* the last one's id, or -1 */
    json_t *messages;        /* that it came with, or NULL */
    bool has_begun;
};

/* The signature covers the path and the query as they are sent. */
static bool ask(struct apollo *apollo, struct question question) {
    struct client *client = &apollo->client;
    const char *secret = eg_option_value(client->options, "secret");
    question.headers[0] = "Accept: application/json";
    if (secret) {
        struct timespec now;
        unsigned char hash[EVP_MAX_MD_SIZE];
        unsigned size;
        clock_gettime(CLOCK_REALTIME, &now);
        long long now_ms = now.tv_sec * 1000LL + now.tv_nsec / 1000000;
        const char *text =
            client_format(client, "%lld\n%s%s", now_ms, client->prefix, question.target);
        needed(HMAC(EVP_sha1(), secret, (int)strlen(secret), (const unsigned char *)text,
                    strlen(text), hash, &size));
        question.headers[1] = client_format(client, "Timestamp: %lld", now_ms);
        question.headers[2] = client_format(client, "Authorization: Apollo %s:%s", apollo->app,
                                            client_base64(client, hash, size));
    }
    return client_ask(client, question);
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
    if (!ask(apollo, (struct question){.target = target, .wait_ms = wait_ms}))
        return false;
    long status = client->reply.status;
    return status == 0 || status == 304 ||
           (status == 200 && take_notification(apollo, json_array_get(client->reply.json, 0))) ||
           client_complain(client, "watching the namespace", "Apollo");
}

/* ---- The value ---- */

static void put_on_one_line(FILE *out, const char *text) {
    for (; text && *text; text++)
        fputc(iscntrl((unsigned char)*text) ? ' ' : *text, out);
}

/* A namespace of text has the one item "content". */
static void report(struct client *client, json_t *items, const char *release) {
    const json_t *content = json_object_get(items, "content");
    if (json_is_string(content) && json_object_size(items) == 1) {
        client_report(client, json_string_value(content), json_string_length(content), release);
        return;
    }
    struct memory lines;
    const char *name;
    json_t *value;
    if (!memory_open(&lines))
        abort();
    json_object_foreach (items, name, value) {
        put_on_one_line(lines.out, name);
        fputc('=', lines.out);
        put_on_one_line(lines.out, json_string_value(value));
        fputc('\n', lines.out);
    }
    char *text = needed(memory_close(&lines));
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
    return ask(apollo, (struct question){.target = target, .is_for_the_value = true});
}

/* A proxy's own 404 is a page, where Apollo's is Spring's error. */
static bool says_it_is_absent(const struct reply *reply) {
    return reply->status == 404 &&
           json_integer_value(json_object_get(reply->json, "status")) == reply->status;
}

/* The first notification comes at once, and shows that this is no other server, like the portal. */
static bool read_and_wait(struct client *client) {
    struct apollo *apollo = (struct apollo *)client;
    const struct reply *reply = &client->reply;
    if ((!apollo->has_begun && !await_notification(apollo, GLANCE_MS)) ||
        !ask_for_namespace(apollo))
        return false;
    apollo->has_begun = true;
    json_t *items = json_object_get(reply->json, "configurations");
    if (reply->status == 200 && json_is_object(items))
        report(client, items, string_at(reply->json, "releaseKey"));
    else if (!says_it_is_absent(reply))
        return client_complain(client, "reading the namespace", "Apollo");
    else if (!client_report(client, NULL, 0, NULL))
        return true;
    return await_notification(apollo, client->watch->every_ms);
}

/* ---- The module ---- */

static int follow(eg_watch *watch, const eg_options *options) {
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
                                     .watch = follow,
                                     .every_ms = EVERY_MS},
                                    {0}};

EG_MODULE(apollo, .centres = centres);
