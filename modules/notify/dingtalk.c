/* DingTalk's custom robots. The message is of the type text, since their markdown has no escapes.
 */
#include "lists.h"
#include "mentions.h"
#include "post.h"
#include "signature.h"
#include "types.h"

#include <string.h>

const eg_option dingtalk_options[] = {
    URL_OPTION,     {"secret", EG_SECRET, "The robot's signing secret, if it has one"},
    MENTION_OPTION, MENTION_PHONES_OPTION,
    CA_OPTION,      {0},
};

/* DingTalk reportedly notifies only people whom the text also names. Returns the new end. */
static char *add_names(char *end, const char *people) {
    for (struct list_walk walk = {.rest = people}; list_next(&walk);)
        if (strcmp(walk.item, "all") != 0)
            end = stpcpy(stpcpy(stpcpy(end, "@"), walk.item), " ");
    return end;
}

static json_t *wrap(const struct delivery *delivery, const char *text) {
    const char *users = delivery->mentions.users, *phones = delivery->mentions.phones;
    char names[2 * MENTIONS_BYTES] = "";
    add_names(add_names(names, users), phones);
    return json_pack("{ss ss s{ss+} s{so so sb}}", "msgtype", "text", "msgUuid",
                     delivery->message->id, "text", "content", names, text, "at", "atUserIds",
                     mentions_as_json(users, NULL), "atMobiles", mentions_as_json(phones, NULL),
                     "isAtAll", mentions_everybody(users));
}

static bool add_parameter(CURLU *url, const char *name, const char *value) {
    char pair[80];
    snprintf(pair, sizeof pair, "%s=%s", name, value);
    return curl_url_set(url, CURLUPART_QUERY, pair, CURLU_APPENDQUERY | CURLU_URLENCODE) ==
           CURLUE_OK;
}

static bool sign_url(CURLU *url, const char *secret) {
    struct signature signature;
    return sign(&signature, SIGNER_DINGTALK, secret) &&
           add_parameter(url, "timestamp", signature.timestamp) &&
           add_parameter(url, "sign", signature.base64);
}

static bool is_unrelated_to_content(long long code, const char *reason) {
    if (code == 310000) /* a wrong signature or address, or a missing keyword */
        return !strstr(reason, "keyword") && !strstr(reason, "关键词");
    return code == -1 ||                                         /* busy */
           code == 130101 || code == 410100 ||                   /* throttled */
           code == 300001 || code == 300005 || code == 400101 || /* no such token */
           code == 400013 || code == 400102 || code == 400106;   /* the group or robot has gone */
}

int dingtalk_send(eg_message *message, const eg_options *options) {
    static const struct service dingtalk = {.max_body_bytes = 20000,
                                            .escapes = fullwidth_escapes,
                                            .wrap = wrap,
                                            .sign_url = sign_url,
                                            .code_field = "errcode",
                                            .is_unrelated_to_content = is_unrelated_to_content};
    return post(&dingtalk, message, options);
}
