/* WeCom's group robots. Markdown would hold twice as much as text, but it has no escapes. */
#include "mentions.h"
#include "post.h"
#include "types.h"

const eg_option wecom_options[] = {
    URL_OPTION, MENTION_OPTION, MENTION_PHONES_OPTION, CA_OPTION, {0},
};

static json_t *wrap(const eg_message *message, const eg_options *options, const char *text) {
    const char *users = people_to_call(message, options, "mention");
    const char *phones = people_to_call(message, options, "mention-phones");
    return json_pack("{ss s{ss so so}}", "msgtype", "text", "text", "content", text,
                     "mentioned_list", mentions_as_json(users, "@all"), "mentioned_mobile_list",
                     mentions_as_json(phones, NULL));
}

int wecom_send(eg_message *message, const eg_options *options) {
    /* Even in text, WeCom acts on <@userid>. */
    static const struct service wecom = {
        .max_text_bytes = 2048, .swaps = lookalikes, .wrap = wrap, .code_field = "errcode"};
    return post(&wecom, message, options);
}
