/* Delivers alarms to chat services, webhooks and mailboxes. The server queues, paces and retries.
 */
#include "post.h"
#include "types.h"

static const eg_notifier notifiers[] = {
    {"dingtalk", dingtalk_options, post_check, dingtalk_send, .per_minute = 20},
    {"wecom", wecom_options, post_check, wecom_send, .per_minute = 20},
    {"lark", lark_options, post_check, lark_send, .per_minute = 100},
    {"webhook", webhook_options, post_check, webhook_send, .per_minute = 60}, /* as Slack takes */
    {"mail", mail_options, mail_check, mail_send, .per_minute = 6}, /* for the inbox's sake */
    {0},
};

EG_MODULE(notify, .notifiers = notifiers);
