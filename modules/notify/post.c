/* Fits the message to the service, posts it, and reads from the reply whether it has arrived. */
#include "post.h"
#include "../common/answer.h"
#include "mentions.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_REPLY_BYTES = 16384,
    MAX_WORD_BYTES = 40,
};

struct delivery {
    const struct service *service;
    eg_message *message;
    const eg_options *options;
};

struct reply {
    long status;
    bool is_cut;
    size_t size;
    char body[MAX_REPLY_BYTES + 1];
};

const struct swap lookalikes[] = {{"<", "＜"}, {"@", "＠"}, {0}};

const char *post_check(const eg_options *options) {
    const char *text = eg_option_value(options, "url");
    CURLU *url = url_parse(text, "http");
    bool is_valid = url || !*text;
    curl_url_cleanup(url);
    if (!is_valid)
        return "url must hold one URL, whose scheme is https or http";
    const char *problem = mentions_check(options);
    return problem ? problem : transfer_check(options);
}

/* ---- The body ---- */

static char *body_around(const struct delivery *delivery, const char *text) {
    json_t *json = delivery->service->wrap(delivery->message, delivery->options, text);
    char *body = json_dumps(json, JSON_COMPACT);
    json_decref(json);
    return body;
}

static bool fits(const char *text, const void *context) {
    const struct delivery *delivery = context;
    if (delivery->service->max_text_bytes)
        return strlen(text) <= delivery->service->max_text_bytes;
    char *body = body_around(delivery, text);
    bool result = body && strlen(body) <= delivery->service->max_body_bytes;
    free(body);
    return result;
}

static char *make_body(const struct delivery *delivery) {
    struct medium medium = {.swaps = delivery->service->swaps, .fits = fits, .context = delivery};
    char *text = digest_text(delivery->message, &medium);
    char *body = text ? body_around(delivery, text) : NULL;
    free(text);
    return body;
}

/* ---- The reply ---- */

static size_t keep_reply(char *data, size_t one, size_t size, void *context) {
    struct reply *reply = context;
    reply->is_cut = one * size > MAX_REPLY_BYTES - reply->size;
    if (reply->is_cut)
        return 0; /* ends the transfer */
    memcpy(reply->body + reply->size, data, size);
    reply->size += size;
    return size;
}

/* Judges a 2xx by its body, which is NULL if it is not JSON. None can be expected of an unknown
 * receiver, but two ways to refuse are common. */
static bool has_accepted(const struct service *service, const json_t *reply) {
    if (!service->code_field)
        return !json_is_false(json_object_get(reply, "ok")) &&
               json_integer_value(json_object_get(reply, "errcode")) == 0;
    const json_t *code = json_object_get(reply, service->code_field);
    return json_is_integer(code) && json_integer_value(code) == 0;
}

/* Only what is known to be a verdict: an error page tends to repeat the URL. */
static void quote(eg_message *message, const struct reply *reply, const json_t *json) {
    static const char *const codes[] = {"errcode", "code"};
    static const char *const reasons[] = {"errmsg", "msg", "error"};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) {
        const json_t *code = json_object_get(json, codes[i]);
        if (json_is_integer(code))
            answer_add(message->answer, ", %s %lld", codes[i], (long long)json_integer_value(code));
    }
    for (size_t i = 0; i < sizeof reasons / sizeof *reasons; i++) {
        const char *reason = json_string_value(json_object_get(json, reasons[i]));
        if (reason)
            answer_add(message->answer, ": %s", reason);
    }
    /* Slack's are like "ok" and "channel_is_archived". */
    size_t word = strspn(reply->body, "abcdefghijklmnopqrstuvwxyz_");
    if (word > 0 && word == reply->size && word <= MAX_WORD_BYTES)
        answer_add(message->answer, ": %s", reply->body);
}

static int judge(const struct delivery *delivery, const struct reply *reply) {
    json_t *json = reply->is_cut ? NULL : json_loadb(reply->body, reply->size, 0, NULL);
    bool is_2xx = reply->status / 100 == 2;
    bool accepted = is_2xx && has_accepted(delivery->service, json);
    answer_add(delivery->message->answer, "HTTP %ld", reply->status);
    if (is_2xx && !accepted)
        answer_add(delivery->message->answer,
                   json ? " without success" : " without the expected JSON");
    if (reply->status / 100 == 3)
        answer_add(delivery->message->answer, ", a redirect, which is not followed");
    quote(delivery->message, reply, json);
    json_decref(json);
    return accepted ? 0 : EG_EIO;
}

/* ---- Posting ---- */

static CURLcode perform(CURL *curl, const char *body, struct reply *reply) {
    /* The second keeps libcurl from waiting for a 100 Continue. */
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    bool failed = !headers || !curl_slist_append(headers, "Expect:") ||
                  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers) ||
                  curl_easy_setopt(curl, CURLOPT_USERAGENT, "eagerd") ||
                  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body) ||
                  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, keep_reply) ||
                  curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    CURLcode result = failed ? CURLE_FAILED_INIT : curl_easy_perform(curl);
    curl_slist_free_all(headers);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply->status);
    return reply->is_cut ? CURLE_OK : result;
}

static int exchange(const struct delivery *delivery, CURLU *url, const char *body) {
    CURL *curl = transfer_open(delivery->message->answer, delivery->message->timeout_ms,
                               delivery->options, url);
    if (!curl)
        return EG_EIO;
    struct reply reply = {0};
    CURLcode result = perform(curl, body, &reply);
    if (result)
        transfer_explain(delivery->message->answer, delivery->message->timeout_ms, curl, result);
    curl_easy_cleanup(curl);
    return result ? EG_EIO : judge(delivery, &reply);
}

int post(const struct service *service, eg_message *message, const eg_options *options) {
    struct delivery delivery = {.service = service, .message = message, .options = options};
    const char *secret = service->sign_url ? eg_option_value(options, "secret") : NULL;
    CURLU *url = url_parse(eg_option_value(options, "url"), "http");
    char *body = make_body(&delivery);
    int error = url && body && (!secret || service->sign_url(url, secret))
                    ? exchange(&delivery, url, body)
                    : answer_out_of_memory(message->answer);
    free(body);
    curl_url_cleanup(url);
    return error;
}
