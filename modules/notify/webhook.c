/* JSON for any receiver: `text` as Slack's incoming webhooks want it, and the alarms as they are.
 */
#include "lists.h"
#include "mentions.h"
#include "post.h"
#include "types.h"

#include <string.h>

const eg_option webhook_options[] = {
    URL_OPTION,
    {"mention", 0, "Slack's member ids to call when an alarm is raised or lasting, here or all"},
    CA_OPTION,
    {0},
};

/* Slack asks for the first three. The others are for services that take its format, but read a
 * bare @channel and markdown's links. */
static const struct escape escapes[] = {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"},
                                        {"@", "＠"},    {"](", "] ("}, {0}};

static json_t *alarms_as_json(const eg_message *message) {
    json_t *alarms = json_array();
    for (size_t i = 0; i < message->count; i++) {
        const eg_alarm *alarm = message->alarms[i];
        json_t *json = json_pack("{ss ss ss ss ss sI}", "kind", alarm->kind, "state", alarm->state,
                                 "executor", alarm->executor, "title", alarm->title, "text",
                                 alarm->text, "time_ms", (json_int_t)alarm->time_ms);
        if (json_array_append_new(alarms, json) != 0) {
            json_decref(alarms);
            return NULL;
        }
    }
    return alarms;
}

static json_t *wrap(const struct delivery *delivery, const char *text) {
    const eg_message *message = delivery->message;
    const char *people = delivery->mentions.users;
    char tags[MENTIONS_BYTES] = "", *end = tags;
    for (struct list_walk walk = {.rest = people}; list_next(&walk);) {
        if (strcmp(walk.item, "all") == 0)
            end = stpcpy(end, "<!channel> ");
        else if (strcmp(walk.item, "here") == 0)
            end = stpcpy(end, "<!here> ");
        else
            end = stpcpy(stpcpy(stpcpy(end, "<@"), walk.item), "> ");
    }
    /* Markup is on only if there are mentions. After escaping it can only give bold and the
     * like. */
    return json_pack("{ss+ sb sb sb ss ss so}", "text", tags, text, "mrkdwn", people != NULL,
                     "unfurl_links", false, "unfurl_media", false, "id", message->id, "host",
                     message->host, "alarms", alarms_as_json(message));
}

/* These are Slack's errors. Nothing is known about other receivers. */
static bool is_unrelated_to_content(long long code, const char *reason) {
    (void)code;
    return strcmp(reason, "ratelimited") == 0 || strcmp(reason, "rate_limited") == 0 ||
           strcmp(reason, "invalid_token") == 0 || strcmp(reason, "action_prohibited") == 0;
}

int webhook_send(eg_message *message, const eg_options *options) {
    /* Slack drops what is past 40,000 characters. */
    static const struct service webhook = {.max_text_bytes = 40000 - MENTIONS_BYTES,
                                           .escapes = escapes,
                                           .wrap = wrap,
                                           .is_unrelated_to_content = is_unrelated_to_content};
    return post(&webhook, message, options);
}
