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
    MAX_VERDICT_BYTES = 160,
};

/* Before each of the reads that must confirm that there is no such key. */
static const int CONFIRMATION_PAUSES_MS[] = {100, 400, 1500};

const char *client_check(const char *address, const eg_options *options) {
    const char *cert = eg_option_value(options, "cert"),
               *key = eg_option_value(options, "cert-key");
    CURLU *url = url_parse(address, "http");
    const char *problem = NULL;
    if (!url)
        problem = "an address is a URL, whose scheme is https or http";
    else if (strpbrk(address, "?#")) /* the server has refused a login in it */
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

/* ---- Texts ---- */

static const char *keep(struct client *client, char *taken) {
    json_t *text = needed(json_string_nocheck(needed(taken)));
    free(taken);
    return needed(json_array_append_new(client->texts, text) == 0 ? (char *)json_string_value(text)
                                                                  : NULL);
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
    char *escaped = needed(curl_easy_escape(client->curl, text, 0));
    const char *kept = client_format(client, "%s", escaped);
    curl_free(escaped);
    return kept;
}

const char *client_base64(struct client *client, const void *bytes, size_t size) {
    unsigned char *text = needed(malloc(size / 3 * 4 + 5));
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
    const struct question *question = client->question;
    const struct reply *reply = &client->reply;
    while (question->take_line && reply->status == 200 && !client->has_heard_enough &&
           client->lines_taken < reply->size) {
        const char *start = reply->body + client->lines_taken, *end = strchrnul(start, '\n');
        if (end == reply->body + reply->size && !has_ended)
            return;
        json_t *line = json_loadb(start, (size_t)(end - start), 0, NULL);
        client->has_heard_enough = !question->take_line(line, question->context);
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
    reply->body = needed(realloc(reply->body, reply->size + size + 1));
    memcpy(reply->body + reply->size, data, size);
    reply->size += size;
    reply->body[reply->size] = '\0';
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    take_lines(client, false);
    return client->has_heard_enough ? 0 : size;
}

static void forget_reply(struct client *client) {
    free(client->reply.body);
    json_decref(client->reply.json);
    client->reply = (struct reply){0};
    client->lines_taken = 0;
    client->has_heard_enough = false;
}

/* A JSON error's message, or a line of plain text. Never a page, nor what may be the key's value.
 */
static const char *verdict_of(const struct reply *reply) {
    if (reply->json)
        return string_at(reply->json, string_at(reply->json, "message") ? "message" : "error");
    bool is_a_line =
        reply->size <= MAX_VERDICT_BYTES && strcspn(reply->body, "<\n") + 1 >= reply->size;
    return reply->status >= 400 && is_a_line ? reply->body : NULL;
}

bool client_complain(struct client *client, const char *what, const char *centre) {
    char *answer = client->watch->answer;
    const char *verdict = verdict_of(&client->reply);
    long status = client->reply.status;
    answer_add(answer, "%s: HTTP %ld", what, status);
    if (status == 401 || status == 403)
        answer_add(answer, ", so check the credentials");
    else if (status / 100 == 3)
        answer_add(answer, ", a redirect, which is not followed");
    else if (status == 200 || status == 404)
        answer_add(answer, ", but not as from %s, so check the address", centre);
    if (verdict && *verdict)
        answer_add(answer, ": %.*s", (int)strcspn(verdict, "\r\n"), verdict);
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

/* ---- Questions ---- */

void client_keep_credential(struct client *client, const char *line) {
    free(client->credential);
    client->credential = needed(strdup(line));
}

/* False if the line would be more than one. */
static bool add_header(struct curl_slist **headers, const char *line) {
    if (line && strpbrk(line, "\r\n"))
        return false;
    if (line)
        *headers = needed(curl_slist_append(*headers, line));
    return true;
}

static bool list_headers(const struct client *client, struct curl_slist **headers) {
    const struct question *question = client->question;
    bool is_json = question->body && question->body[0] == '{';
    add_header(headers, "Expect:"); /* or libcurl waits for a 100 Continue */
    add_header(headers, is_json ? "Content-Type: application/json" : NULL);
    for (size_t i = 0; i < 3 && question->headers[i]; i++)
        if (!add_header(headers, question->headers[i]))
            return false;
    return add_header(headers, question->is_login ? NULL : client->credential);
}

static CURLcode perform(struct client *client, const struct curl_slist *headers) {
    const struct question *question = client->question;
    CURL *curl = client->curl;
    const char *url =
        client_format(client, "%s%s%s", client->origin, client->prefix, question->target);
    long limit_ms = question->wait_ms ? question->wait_ms : client->watch->timeout_ms;
    if (curl_url_set(client->url, CURLUPART_URL, url, CURLU_PATH_AS_IS) != CURLUE_OK)
        return CURLE_URL_MALFORMAT;
    bool failed = curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers) ||
                  curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, limit_ms) ||
                  (question->body ? curl_easy_setopt(curl, CURLOPT_POSTFIELDS, question->body)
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

static bool judge(struct client *client, CURLcode result) {
    struct reply *reply = &client->reply;
    eg_watch *watch = client->watch;
    curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &reply->status);
    if (reply->is_cut) {
        if (client->question->is_for_the_value && reply->status == 200)
            eg_watch_report(watch, reply->body, EG_VALUE_BYTES + 1, NULL);
        answer_add(watch->answer, "the reply is larger than %dM", MAX_REPLY_BYTES >> 20);
        return false;
    }
    /* Whether it is only quiet or is frozen shows when the key is read next. */
    if (result == CURLE_OPERATION_TIMEDOUT && client->question->wait_ms) {
        reply->status = 0;
    } else if (result && !client->has_heard_enough) {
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

static bool ask_once(struct client *client, const struct question *question) {
    struct curl_slist *headers = NULL;
    forget_reply(client);
    client->reply.body = needed(calloc(1, 1));
    client->question = question;
    bool is_fit = list_headers(client, &headers);
    if (!is_fit)
        answer_add(client->watch->answer, "a token has a line break");
    bool has_reply = is_fit && judge(client, perform(client, headers));
    curl_slist_free_all(headers);
    client->question = NULL;
    return has_reply;
}

bool client_ask(struct client *client, struct question question) {
    if (!client->log_in || question.is_login)
        return ask_once(client, &question);
    if (client->has_logged_in) {
        if (!ask_once(client, &question))
            return false;
        if (client->reply.status != 401 && client->reply.status != 403 &&
            !(client->is_login_stale && client->is_login_stale(client)))
            return true;
    }
    client->has_logged_in = true;
    free(client->credential); /* the centre may need none any more, and refuse an old one */
    client->credential = NULL;
    return client->log_in(client) && ask_once(client, &question);
}

/* ---- The whole watch ---- */

static void split_address(struct client *client, const char *usual_prefix) {
    const char *address = client->watch->address;
    const char *path = strchrnul(strstr(address, "://") + 3, '/');
    client->origin = needed(strndup(address, (size_t)(path - address)));
    client->prefix = needed(strdup(*path ? path : usual_prefix));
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
        /* Or OpenSSL asks the terminal for the pass phrase of an encrypted key. */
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
    client->url = needed(url_parse(watch->address, "http"));
    client->texts = needed(json_array());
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
