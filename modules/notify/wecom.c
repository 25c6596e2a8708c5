/* WeCom's group robots. Markdown would hold twice as much as text, but it has no escapes. */
#include "mentions.h"
#include "post.h"
#include "types.h"

const eg_option wecom_options[] = {
    URL_OPTION, MENTION_OPTION, MENTION_PHONES_OPTION, CA_OPTION, {0},
};

static json_t *wrap(const struct delivery *delivery, const char *text) {
    const char *users = delivery->mentions.users, *phones = delivery->mentions.phones;
    return json_pack("{ss s{ss so so}}", "msgtype", "text", "text", "content", text,
                     "mentioned_list", mentions_as_json(users, "@all"), "mentioned_mobile_list",
                     mentions_as_json(phones, NULL));
}

static bool is_unrelated_to_content(long long code, const char *reason) {
    (void)reason;
    return code == -1 ||                     /* busy */
           code == 45009 || code == 45033 || /* throttled */
           code == 93000;                    /* no such key */
}

int wecom_send(eg_message *message, const eg_options *options) {
    /* Even in text, WeCom acts on <@userid>. */
    static const struct service wecom = {.max_text_bytes = 2048,
                                         .escapes = fullwidth_escapes,
                                         .wrap = wrap,
                                         .code_field = "errcode",
                                         .is_unrelated_to_content = is_unrelated_to_content};
    return post(&wecom, message, options);
}
