/* Watches a key through etcd's JSON gateway. The watch serves only as a signal to read the key
 * again, so a compaction or a missed event loses nothing. */
#include "../common/answer.h"
#include "../common/client.h"
#include "../common/login.h"

#include <openssl/evp.h>
#include <string.h>

/* Without this header, a node that is cut off from its cluster keeps a watch open in silence. */
#define NEEDS_A_LEADER "Grpc-Metadata-Hasleader: true"

struct stream {
    char cancellation[EG_ANSWER_BYTES]; /* etcd's reason, or "" */
    bool is_created, has_changed;
};

/* ---- Refusals ---- */

/* What etcd says, and what that means to an operator. */
static const struct {
    const char *words, *advice;
} REFUSALS[] = {
    {"CommonName of client",
     "etcd's JSON gateway refuses a client certificate with a Common Name (CN); set cert to one "
     "whose subject has no CN, and log in with user and password"},
    {"404 page not found",
     "no JSON gateway of etcd is here; check that this is the client port of etcd 3.4 or later, "
     "and if etcd is started with --config-file, add enable-grpc-gateway: true to that file"},
    {"user name is empty", "etcd's authentication is on, so set user and password"},
    {"authentication failed", "authentication failed, so check user and password"},
    {"permission denied", "permission denied, so grant the user a role that may read the key"},
};

static bool fail(struct client *client, const char *what) {
    const struct reply *reply = &client->reply;
    for (size_t i = 0; reply->status >= 400 && i < sizeof REFUSALS / sizeof *REFUSALS; i++) {
        if (strstr(reply->body, REFUSALS[i].words)) {
            answer_add(client->watch->answer, "%s: HTTP %ld: %s", what, reply->status,
                       REFUSALS[i].advice);
            return false;
        }
    }
    return client_fail(client, what, "etcd");
}

/* These come with a 400, or as the reason for cancelling a watch, with a 200. The first is for a
 * JWT from before a change of users or roles, the second for no token once authentication has been
 * turned on, and the last is all that etcd 3.4 tells a watch. A key's value cannot match these,
 * since it is in base64. */
static bool is_login_stale(const struct client *client) {
    static const char *const signs[] = {"revision of auth store is old", "user name is empty",
                                        "invalid auth token", "permission denied"};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (strstr(client->reply.body, signs[i]))
            return true;
    return false;
}

/* ---- Reading and watching ---- */

static bool log_in(struct client *client) {
    json_t *login = json_pack("{ss ss}", "name", eg_option_value(client->options, "user"),
                              "password", eg_option_value(client->options, "password"));
    if (!login) {
        answer_add(client->watch->answer, "user and password must be UTF-8");
        return false;
    }
    if (!client_send(client, (struct client_request){.target = "/v3/auth/authenticate",
                                                     .body = client_json(client, login),
                                                     .is_login = true}))
        return false;
    const char *token = string_at(client->reply.json, "token");
    const char *message = string_at(client->reply.json, "message");
    if (token)
        client_keep_credential(client, client_format(client, "Authorization: %s", token));
    /* Accept this, so that servers can be given passwords before etcd's authentication is on. */
    bool is_open = message && strstr(message, "authentication is not enabled");
    return token || is_open || fail(client, "logging in");
}

static bool read_key(struct client *client, const char *key, long long *revision) {
    if (!client_send(client,
                     (struct client_request){.target = "/v3/kv/range",
                                             .body = client_format(client, "{\"key\":\"%s\"}", key),
                                             .headers = {NEEDS_A_LEADER},
                                             .is_for_the_value = true}))
        return false;
    const char *text = string_at(json_object_get(client->reply.json, "header"), "revision");
    *revision = text ? strtoll(text, NULL, 10) : 0;
    return (client->reply.status == 200 && *revision > 0) || fail(client, "reading the key");
}

/* False if it is not base64. An empty value is left out of `pair`. */
static bool report_value(struct client *client, const json_t *pair) {
    const char *text = string_at(pair, "value") ? string_at(pair, "value") : "";
    size_t size = strlen(text);
    unsigned char *value = or_abort(malloc(size + 1));
    int decoded = EVP_DecodeBlock(value, (const unsigned char *)text, (int)size);
    decoded -= (int)(size - strcspn(text, "=")); /* EVP_DecodeBlock counts the padding */
    if (decoded >= 0)
        client_report(client, value, (size_t)decoded, string_at(pair, "mod_revision"));
    free(value);
    return decoded >= 0;
}

static bool take_line(const json_t *line, void *context) {
    struct stream *stream = context;
    const json_t *result = json_object_get(line, "result");
    const char *reason = result ? string_at(result, "cancel_reason")
                                : string_at(json_object_get(line, "error"), "message");
    stream->cancellation[0] = '\0'; /* of a watch from before a new login */
    if (json_object_get(result, "events") || json_object_get(result, "compact_revision"))
        stream->has_changed = true;
    else if (!result || json_is_true(json_object_get(result, "canceled")))
        answer_add(stream->cancellation, "the watch is cancelled: %s",
                   reason ? reason : "no reason is given");
    else
        stream->is_created = true;
    return !stream->has_changed && !stream->cancellation[0];
}

static bool await_change(struct client *client, const char *key, long long revision) {
    eg_watch *watch = client->watch;
    struct stream stream = {0};
    const char *body =
        client_format(client, "{\"create_request\":{\"key\":\"%s\",\"start_revision\":\"%llu\"}}",
                      key, revision + 1ULL);
    if (!client_send(client, (struct client_request){.target = "/v3/watch",
                                                     .body = body,
                                                     .headers = {NEEDS_A_LEADER},
                                                     .wait_ms = watch->every_ms,
                                                     .take_line = take_line,
                                                     .context = &stream}))
        return false;
    long status = client->reply.status;
    if (status == 0 && !stream.is_created && watch->every_ms >= watch->timeout_ms)
        answer_add(watch->answer, "the watch gets no answer; a proxy in between must not buffer");
    else if (status == 200 && stream.cancellation[0])
        answer_add(watch->answer, "%s", stream.cancellation);
    else if (status == 200 && !stream.has_changed)
        answer_add(watch->answer, "the watch has ended");
    else if (status != 0 && status != 200)
        fail(client, "watching the key");
    return !watch->answer[0];
}

static bool read_and_wait(struct client *client) {
    const char *key = client_base64(client, client->watch->key, strlen(client->watch->key));
    long long revision;
    if (!read_key(client, key, &revision))
        return false;
    const json_t *pair = json_array_get(json_object_get(client->reply.json, "kvs"), 0);
    if (pair && !report_value(client, pair))
        return fail(client, "reading the key");
    if (!pair && !client_report(client, NULL, 0, NULL))
        return true;
    return await_change(client, key, revision);
}

static int watch_key(eg_watch *watch, const eg_options *options) {
    struct client client = {.watch = watch,
                            .options = options,
                            .log_in = eg_option_value(options, "user") ? log_in : NULL,
                            .is_login_stale = is_login_stale};
    return client_run(&client, "", read_and_wait);
}

static const char *check(const char *address, const char *key, const eg_options *options) {
    const char *problem = login_check(options);
    (void)key;
    return problem ? problem : client_check(address, options);
}

static const eg_option known[] = {USER_OPTION, PASSWORD_OPTION, TLS_OPTIONS, {0}};

static const eg_centre centres[] = {
    {.type = "etcd", .options = known, .check = check, .watch = watch_key}, {0}};

EG_MODULE(etcd, .centres = centres);
