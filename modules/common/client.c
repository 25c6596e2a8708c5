/* Implements the config centres' HTTP client on libcurl, with logins and streamed replies. */
#include "client.h"
#include "answer.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_REPLY_BYTES = 4 << 20, /* far above the largest value, however that is escaped */
    MAX_MESSAGE_BYTES = 160,
};

/* The pause before each read that confirms that a key is missing. */
static const int CONFIRMATION_PAUSES_MS[] = {100, 400, 1500};

const char *client_check(const char *address, const eg_options *options) {
    const char *cert = eg_option_value(options, "cert"),
               *key = eg_option_value(options, "cert-key");
    CURLU *url = url_parse(address, "http");
    const char *problem = NULL;
    if (!url)
        problem = "an address is a URL, whose scheme is https or http";
    else if (strpbrk(address, "?#")) /* eagerd itself refuses a login in the address */
        problem = "an address can have no query or fragment; use the options";
    else if ((cert || eg_option_value(options, "ca")) && eg_strncasecmp(address, "https:", 6) != 0)
        problem = "ca and cert are for https, and an address is plain http";
    else if (key && !cert)
        problem = "cert-key needs cert";
    else if ((cert && *cert && *cert != '/') || (key && *key && *key != '/'))
        problem = "cert and cert-key must be absolute paths";
    curl_url_cleanup(url);
    return problem ? problem : transfer_check(options);
}

/* ---- Strings that last for one round ---- */

static const char *keep(struct client *client, char *taken) {
    json_t *text = or_abort(json_string_nocheck(or_abort(taken)));
    free(taken);
    return or_abort(
        json_array_append_new(client->texts, text) == 0 ? (char *)json_string_value(text) : NULL);
}

const char *client_format(struct client *client, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return keep(client, size < 0 ? NULL : text);
}

const char *client_escape(struct client *client, const char *text) {
    char *escaped = or_abort(curl_easy_escape(client->curl, text, 0));
    const char *kept = client_format(client, "%s", escaped);
    curl_free(escaped);
    return kept;
}

const char *client_base64(struct client *client, const void *bytes, size_t size) {
    unsigned char *text = or_abort(malloc(size / 3 * 4 + 5));
    EVP_EncodeBlock(text, bytes, (int)size);
    return keep(client, (char *)text);
}

const char *client_json(struct client *client, json_t *taken) {
    char *text = json_dumps(taken, JSON_COMPACT);
    json_decref(taken);
    return keep(client, text);
}

/* ---- Replies ---- */

static size_t take_header(char *data, size_t one, size_t size, void *context) {
    struct client *client = context;
    size_t start = client->wanted_header ? strlen(client->wanted_header) + 1 : size, end = size;
    if (size <= start || data[start - 1] != ':' ||
        eg_strncasecmp(data, client->wanted_header, start - 1) != 0)
        return one * size;
    while (start < end && isspace((unsigned char)data[start]))
        start++;
    while (start < end && isspace((unsigned char)data[end - 1]))
        end--;
    snprintf(client->reply.header, sizeof client->reply.header, "%.*s", (int)(end - start),
             data + start);
    return size;
}

/* A line may come in several chunks, and a chunk may hold several lines. */
static void take_lines(struct client *client, bool has_ended) {
    const struct client_request *request = client->request;
    const struct reply *reply = &client->reply;
    while (request->take_line && reply->status == 200 && !client->wants_no_more &&
           client->lines_taken < reply->size) {
        const char *start = reply->body + client->lines_taken, *end = strchrnul(start, '\n');
        if (end == reply->body + reply->size && !has_ended)
            return;
        json_t *line = json_loadb(start, (size_t)(end - start), 0, NULL);
        client->wants_no_more = !request->take_line(line, request->context);
        client->lines_taken += (size_t)(end + 1 - start);
        json_decref(line);
    }
}

/* Returning 0 hangs up. */
static size_t take_body(char *data, size_t one, size_t size, void *context) {
    struct client *client = context;
    struct reply *reply = &client->reply;
    reply->is_cut = one * size > MAX_REPLY_BYTES - reply->size;
    if (reply->is_cut)
        return 0;
    reply->body = or_abort(realloc(reply->body, reply->size + size + 1));
    memcpy(reply->body + reply->size, data, size);
    reply->size += size;
    reply->body[reply->size] = '\0';
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    take_lines(client, false);
    return client->wants_no_more ? 0 : size;
}

static void forget_reply(struct client *client) {
    free(client->reply.body);
    json_decref(client->reply.json);
    client->reply = (struct reply){0};
    client->lines_taken = 0;
    client->wants_no_more = false;
}

/* A JSON error's message, or one line of plain text. Never HTML, and never the key's value. */
static const char *error_message_of(const struct reply *reply) {
    if (reply->json)
        return string_at(reply->json, string_at(reply->json, "message") ? "message" : "error");
    bool is_a_line =
        reply->size <= MAX_MESSAGE_BYTES && strcspn(reply->body, "<\n") + 1 >= reply->size;
    return reply->status >= 400 && is_a_line ? reply->body : NULL;
}

bool client_fail(struct client *client, const char *what, const char *centre) {
    char *answer = client->watch->answer;
    const char *message = error_message_of(&client->reply);
    long status = client->reply.status;
    answer_add(answer, "%s: HTTP %ld", what, status);
    if (status == 401 || status == 403)
        answer_add(answer, ", so check the credentials");
    else if (status / 100 == 3)
        answer_add(answer, ", a redirect, which is not followed");
    else if (status == 200 || status == 404)
        answer_add(answer, ", but not as from %s, so check the address", centre);
    if (message && *message)
        answer_add(answer, ": %.*s", (int)strcspn(message, "\r\n"), message);
    return false;
}

bool client_report(struct client *client, const void *value, size_t size, const char *version) {
    if (value) {
        client->absences = 0;
    } else if (client->absences < sizeof CONFIRMATION_PAUSES_MS / sizeof *CONFIRMATION_PAUSES_MS) {
        /* The server expects the first report within the timeout. */
        int pause_ms = CONFIRMATION_PAUSES_MS[client->absences++];
        int most_ms = client->watch->timeout_ms / 4;
        usleep((useconds_t)(pause_ms < most_ms ? pause_ms : most_ms) * 1000);
        return false;
    }
    eg_watch_report(client->watch, value, size, version);
    return true;
}

/* ---- Requests ---- */

void client_keep_credential(struct client *client, const char *line) {
    free(client->credential);
    client->credential = or_abort(strdup(line));
}

/* False if the line contains a line break. */
static bool add_header(struct curl_slist **headers, const char *line) {
    if (line && strpbrk(line, "\r\n"))
        return false;
    if (line)
        *headers = or_abort(curl_slist_append(*headers, line));
    return true;
}

static bool list_headers(const struct client *client, struct curl_slist **headers) {
    const struct client_request *request = client->request;
    bool is_json = request->body && request->body[0] == '{';
    add_header(headers, "Expect:"); /* or libcurl waits for a 100 Continue */
    add_header(headers, is_json ? "Content-Type: application/json" : NULL);
    for (size_t i = 0; i < 3 && request->headers[i]; i++)
        if (!add_header(headers, request->headers[i]))
            return false;
    return add_header(headers, request->is_login ? NULL : client->credential);
}

static CURLcode perform(struct client *client, const struct curl_slist *headers) {
    const struct client_request *request = client->request;
    CURL *curl = client->curl;
    const char *url =
        client_format(client, "%s%s%s", client->origin, client->prefix, request->target);
    long limit_ms = request->wait_ms ? request->wait_ms : client->watch->timeout_ms;
    if (curl_url_set(client->url, CURLUPART_URL, url, CURLU_PATH_AS_IS) != CURLUE_OK)
        return CURLE_URL_MALFORMAT;
    bool failed = curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers) ||
                  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, limit_ms) ||
                  (request->body ? curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body)
                                 : curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L));
    return failed ? CURLE_FAILED_INIT : curl_easy_perform(curl);
}

/* A server that insists on a client certificate just hangs up, and under TLS 1.3 only once the
 * handshake seems done. */
static bool may_lack_certificate(const struct client *client, CURLcode result) {
    return !client->has_had_reply && eg_strncasecmp(client->origin, "https:", 6) == 0 &&
           (result == CURLE_SSL_CONNECT_ERROR || result == CURLE_SEND_ERROR ||
            result == CURLE_RECV_ERROR || result == CURLE_GOT_NOTHING || result == CURLE_HTTP2 ||
            result == CURLE_SSL_CLIENTCERT);
}

static bool check_result(struct client *client, CURLcode result) {
    struct reply *reply = &client->reply;
    eg_watch *watch = client->watch;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    if (reply->is_cut) {
        if (client->request->is_for_the_value && reply->status == 200)
            eg_watch_report(watch, reply->body, EG_VALUE_BYTES + 1, NULL);
        answer_add(watch->answer, "the reply is larger than %dM", MAX_REPLY_BYTES >> 20);
        return false;
    }
    /* A long poll's timeout is no failure. If the centre has hung, the next read will show it. */
    if (result == CURLE_OPERATION_TIMEDOUT && client->request->wait_ms) {
        reply->status = 0;
    } else if (result && !client->wants_no_more) {
        transfer_explain(watch->answer, watch->timeout_ms, client->curl, result);
        if (may_lack_certificate(client, result))
            answer_add(watch->answer, "; if the centre wants a client certificate, set cert to one "
                                      "that it trusts");
        return false;
    }
    client->has_had_reply = true;
    take_lines(client, true);
    reply->json = json_loadb(reply->body, reply->size, JSON_ALLOW_NUL, NULL);
    return true;
}

static bool send_once(struct client *client, const struct client_request *request) {
    struct curl_slist *headers = NULL;
    forget_reply(client);
    client->reply.body = or_abort(calloc(1, 1));
    client->request = request;
    bool is_fit = list_headers(client, &headers);
    if (!is_fit)
        answer_add(client->watch->answer, "a token has a line break");
    bool has_reply = is_fit && check_result(client, perform(client, headers));
    curl_slist_free_all(headers);
    client->request = NULL;
    return has_reply;
}

bool client_send(struct client *client, struct client_request request) {
    if (!client->log_in || request.is_login)
        return send_once(client, &request);
    if (client->has_logged_in) {
        if (!send_once(client, &request))
            return false;
        if (client->reply.status != 401 && client->reply.status != 403 &&
            !(client->is_login_stale && client->is_login_stale(client)))
            return true;
    }
    client->has_logged_in = true;
    free(client->credential); /* the centre may need none any more, and refuse an old one */
    client->credential = NULL;
    return client->log_in(client) && send_once(client, &request);
}

/* ---- The whole watch ---- */

static void split_address(struct client *client, const char *usual_prefix) {
    const char *address = client->watch->address;
    const char *path = strchrnul(strstr(address, "://") + 3, '/');
    client->origin = or_abort(strndup(address, (size_t)(path - address)));
    client->prefix = or_abort(strdup(*path ? path : usual_prefix));
    for (size_t size = strlen(client->prefix); size > 0 && client->prefix[size - 1] == '/';)
        client->prefix[--size] = '\0';
}

static bool set_up(struct client *client) {
    CURL *curl = client->curl;
    bool failed =
        curl_easy_setopt(curl, CURLOPT_USERAGENT, "eagerd") ||
        curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L) ||
        curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)client->watch->timeout_ms) ||
        curl_easy_setopt(curl, CURLOPT_SSLCERT, eg_option_value(client->options, "cert")) ||
        curl_easy_setopt(curl, CURLOPT_SSLKEY, eg_option_value(client->options, "cert-key")) ||
        /* Without this, OpenSSL prompts on the terminal for an encrypted key's pass phrase. */
        curl_easy_setopt(curl, CURLOPT_KEYPASSWD, "") ||
        curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header) ||
        curl_easy_setopt(curl, CURLOPT_HEADERDATA, client) ||
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body) ||
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, client);
    if (failed)
        answer_add(client->watch->answer, "libcurl cannot be set up");
    return !failed;
}

int client_run(struct client *client, const char *usual_prefix,
               bool (*round)(struct client *client)) {
    eg_watch *watch = client->watch;
    client->url = or_abort(url_parse(watch->address, "http"));
    client->texts = or_abort(json_array());
    client->curl = transfer_open(watch->answer, watch->timeout_ms, client->options, client->url);
    split_address(client, usual_prefix);
    if (client->curl && set_up(client))
        while (round(client))
            json_array_clear(client->texts);
    if (client->reply.status >= 400)
        eg_watch_retry_after(watch, transfer_retry_after_ms(client->curl));
    forget_reply(client);
    curl_easy_cleanup(client->curl);
    curl_url_cleanup(client->url);
    json_decref(client->texts);
    free(client->credential);
    free(client->origin);
    free(client->prefix);
    return EG_EIO;
}
