/* Watches a key of Consul's store with blocking queries. */
#include "../common/client.h"

#include <string.h>

struct consul {
    struct client client;
    unsigned long long index; /* 0 asks for an answer at once */
};

/* The key's URL path. Slashes are kept, except a leading one, which Consul's CLI also drops. */
static const char *path_of(struct client *client, const char *key) {
    const char *path = "/v1/kv";
    char *copy = or_abort(strdup(key + (key[0] == '/')));
    for (char *rest = copy; rest;)
        path = client_format(client, "%s/%s", path, client_escape(client, strsep(&rest, "/")));
    free(copy);
    return path;
}

static bool read_once_changed(struct client *client) {
    struct consul *consul = (struct consul *)client;
    eg_watch *watch = client->watch;
    const char *token = eg_option_value(client->options, "token");
    const char *datacenter = eg_option_value(client->options, "datacenter");
    struct client_request request = {
        .target = client_format(client, "%s?raw%s%s", path_of(client, watch->key),
                                datacenter ? "&dc=" : "",
                                datacenter ? client_escape(client, datacenter) : ""),
        .headers = {token ? client_format(client, "X-Consul-Token: %s", token) : NULL},
        .is_for_the_value = true};
    if (consul->index) {
        request.target = client_format(client, "%s&index=%llu&wait=%dms", request.target,
                                       consul->index, watch->every_ms);
        request.wait_ms = watch->every_ms + watch->every_ms / 16 + 1000; /* Consul adds jitter */
    }
    if (!client_send(client, request))
        return false;
    const struct reply *reply = &client->reply;
    if (reply->status == 0) {
        consul->index = 0;
        return true;
    }
    if ((reply->status != 200 && reply->status != 404) || !reply->header[0])
        return client_fail(client, "reading the key", "Consul");
    if (!client_report(client, reply->status == 200 ? reply->body : NULL, reply->size,
                       reply->header)) {
        consul->index = 0;
        return true;
    }
    unsigned long long index = strtoull(reply->header, NULL, 10);
    index += index == 0;
    /* Restoring a snapshot ends the wait with the old index, and then sets the index back. */
    consul->index = index > consul->index ? index : 0;
    return true;
}

static int watch_key(eg_watch *watch, const eg_options *options) {
    struct consul consul = {
        .client = {.watch = watch, .options = options, .wanted_header = "X-Consul-Index"}};
    return client_run(&consul.client, "", read_once_changed);
}

static const char *check(const char *address, const char *key, const eg_options *options) {
    if (key[strlen(key) - 1] == '/' || strstr(key, "//"))
        return "the key must name a value, like eagerd/pools, and have no empty part";
    return client_check(address, options);
}

static const eg_option known[] = {
    {"token", EG_SECRET, "An ACL token that may read the key"},
    {"datacenter", 0, "Another than the agent's"},
    TLS_OPTIONS,
    {0},
};

static const eg_centre centres[] = {
    {.type = "consul", .options = known, .check = check, .watch = watch_key}, {0}};

EG_MODULE(consul, .centres = centres);
