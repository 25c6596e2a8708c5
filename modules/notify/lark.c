/* The custom bots of Lark and Feishu. The message is a card, in which only the mentions are markup.
 */
#include "lists.h"
#include "mentions.h"
#include "post.h"
#include "signature.h"
#include "types.h"

#include <stdlib.h>
#include <string.h>

const eg_option lark_options[] = {
    URL_OPTION,
    {"secret", EG_SECRET, "The bot's signing secret, if it has one"},
    {"mention", 0, "Open ids to call when an alarm is raised or lasting, or all"},
    CA_OPTION,
    {0},
};

static json_t *paragraph(const char *form, const char *text) {
    return json_pack("{ss s{ss ss}}", "tag", "div", "text", "tag", form, "content", text);
}

static json_t *make_card(const eg_message *message, const char *people, const char *text) {
    char tags[MENTIONS_BYTES] = "", *end = tags;
    for (struct list_walk walk = {.rest = people}; list_next(&walk);)
        end = stpcpy(stpcpy(stpcpy(end, "<at id="), walk.item), "></at> ");
    char *headline = digest_headline(message, fullwidth_escapes);
    json_t *card =
        json_pack("{s{sb} s{ss s{ss ss}} s[o o*]}", "config", "wide_screen_mode", true, "header",
                  "template", worst_open_alarm(message) ? "red" : "green", "title", "tag",
                  "plain_text", "content", headline, "elements", paragraph("plain_text", text),
                  people ? paragraph("lark_md", tags) : NULL);
    free(headline);
    return card;
}

static json_t *wrap(const struct delivery *delivery, const char *text) {
    const char *secret = eg_option_value(delivery->options, "secret");
    struct signature signature;
    if (secret && !sign(&signature, SIGNER_LARK, secret))
        return NULL;
    return json_pack("{ss* ss* ss so}", "timestamp", secret ? signature.timestamp : NULL, "sign",
                     secret ? signature.base64 : NULL, "msg_type", "interactive", "card",
                     make_card(delivery->message, delivery->mentions.users, text));
}

static bool is_unrelated_to_content(long long code, const char *reason) {
    return code == 11232 || strstr(reason, "too many request") || /* throttled */
           code == 19001 || code == 19021 || code == 19022; /* the token, signature or address */
}

int lark_send(eg_message *message, const eg_options *options) {
    static const struct service lark = {.max_body_bytes = 20000,
                                        .escapes = fullwidth_escapes,
                                        .wrap = wrap,
                                        .code_field = "code",
                                        .is_unrelated_to_content = is_unrelated_to_content};
    return post(&lark, message, options);
}
