/* Fits the message to the service, posts it, and reads from the reply whether it has arrived. */
#include "post.h"
#include "../common/answer.h"
#include "../common/clock.h"
#include "../common/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_REPLY_BYTES = 16384,
    MAX_WORD_BYTES = 40,
    MAX_FIRST_ANSWER_BYTES = 160, /* leaves room for a second request's answer */
};

struct reply {
    long status;
    long long retry_after_ms;
    bool is_cut;
    size_t size;
    char body[MAX_REPLY_BYTES + 1];
};

/* The fields in which services give their result. */
static const char *const CODES[] = {"errcode", "code"};
static const char *const REASONS[] = {"errmsg", "msg", "error"};

const struct escape fullwidth_escapes[] = {{"<", "＜"}, {"@", "＠"}, {0}};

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
    json_t *json = delivery->service->wrap(delivery, text);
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
    struct digest_format format = {
        .escapes = delivery->service->escapes, .fits = fits, .context = delivery};
    char *text = digest_text(delivery->message, &format);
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

/* Checks a 2xx reply's body, which is NULL if it is not JSON. An unknown receiver need not send
 * JSON, but two common forms of refusal are recognised. */
static bool has_accepted(const struct service *service, const json_t *reply) {
    if (!service->code_field)
        return !json_is_false(json_object_get(reply, "ok")) &&
               json_integer_value(json_object_get(reply, "errcode")) == 0;
    const json_t *code = json_object_get(reply, service->code_field);
    return json_is_integer(code) && json_integer_value(code) == 0;
}

/* Quotes only known result fields, since an error page tends to repeat the secret URL. */
static void quote(eg_message *message, const struct reply *reply, const json_t *json) {
    for (size_t i = 0; i < sizeof CODES / sizeof *CODES; i++) {
        const json_t *code = json_object_get(json, CODES[i]);
        if (json_is_integer(code))
            answer_add(message->answer, ", %s %lld", CODES[i], (long long)json_integer_value(code));
    }
    for (size_t i = 0; i < sizeof REASONS / sizeof *REASONS; i++) {
        const char *reason = json_string_value(json_object_get(json, REASONS[i]));
        if (reason)
            answer_add(message->answer, ": %s", reason);
    }
    /* Slack's are like "ok" and "channel_is_archived". */
    size_t word = strspn(reply->body, "abcdefghijklmnopqrstuvwxyz_");
    if (word > 0 && word == reply->size && word <= MAX_WORD_BYTES)
        answer_add(message->answer, ": %s", reply->body);
}

/* 403 is what a firewall in front of a receiver answers to text that looks like an attack. */
static bool may_be_for_content(const struct service *service, const struct reply *reply,
                               const json_t *json) {
    long status = reply->status;
    const json_t *code = service->code_field ? json_object_get(json, service->code_field) : NULL;
    bool has_refused = status / 100 == 2 ? !service->code_field || json_is_integer(code)
                                         : status == 400 || status == 403 || status == 406 ||
                                               status == 413 || status == 422 || status == 451;
    const char *reason = reply->body;
    for (size_t i = 0; i < sizeof REASONS / sizeof *REASONS; i++)
        if (json_is_string(json_object_get(json, REASONS[i])))
            reason = json_string_value(json_object_get(json, REASONS[i]));
    return has_refused && !service->is_unrelated_to_content(json_integer_value(code), reason);
}

/* Returns 0, the result of eg_message_refused, or EG_EIO. */
static int check_reply(const struct delivery *delivery, const struct reply *reply) {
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
    bool is_refused =
        !accepted && !reply->retry_after_ms && may_be_for_content(delivery->service, reply, json);
    json_decref(json);
    eg_message_retry_after(delivery->message, reply->retry_after_ms);
    return accepted ? 0 : is_refused ? eg_message_refused(delivery->message) : EG_EIO;
}

/* ---- Posting ---- */

static CURLcode perform(CURL *curl, const char *body, struct reply *reply) {
    /* An empty "Expect:" keeps libcurl from waiting for a 100 Continue. */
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
    reply->retry_after_ms = transfer_retry_after_ms(curl);
    return reply->is_cut ? CURLE_OK : result;
}

static int exchange(const struct delivery *delivery, CURLU *url, int timeout_ms) {
    char *answer = delivery->message->answer, *body = make_body(delivery);
    if (!body)
        return answer_out_of_memory(answer);
    struct reply reply = {0};
    CURL *curl = transfer_open(answer, timeout_ms, delivery->options, url);
    CURLcode result = curl ? perform(curl, body, &reply) : CURLE_FAILED_INIT;
    if (curl && result)
        transfer_explain(answer, timeout_ms, curl, result);
    curl_easy_cleanup(curl);
    free(body);
    return result ? EG_EIO : check_reply(delivery, &reply);
}

/* Retries without the mentions, since one outdated id can make a service refuse the message. */
static int deliver(struct delivery *delivery, CURLU *url) {
    eg_message *message = delivery->message;
    long long deadline_ms = clock_ms(CLOCK_MONOTONIC) + message->timeout_ms;
    int error = exchange(delivery, url, message->timeout_ms);
    if (error != EG_EINVAL || !(delivery->mentions.users || delivery->mentions.phones))
        return error;
    long long left_ms = deadline_ms - clock_ms(CLOCK_MONOTONIC);
    message->answer[utf8_prefix(message->answer, MAX_FIRST_ANSWER_BYTES)] = '\0';
    answer_add(message->answer, "; then without the mentions: ");
    delivery->mentions = (struct mentions){0};
    return exchange(delivery, url, left_ms > 0 ? (int)left_ms : 1);
}

int post(const struct service *service, eg_message *message, const eg_options *options) {
    struct delivery delivery = {.service = service,
                                .message = message,
                                .options = options,
                                .mentions = people_to_mention(message, options)};
    const char *secret = service->sign_url ? eg_option_value(options, "secret") : NULL;
    CURLU *url = url_parse(eg_option_value(options, "url"), "http");
    int error = url && (!secret || service->sign_url(url, secret))
                    ? deliver(&delivery, url)
                    : answer_out_of_memory(message->answer);
    curl_url_cleanup(url);
    return error;
}
