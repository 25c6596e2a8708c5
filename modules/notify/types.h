/* The types of notifier, each in the file of its name. A `check` must accept "", which it gets for
 * a secret that its process may not read. */
#pragma once

#include <eagerd_hooks.h>

extern const eg_option dingtalk_options[], wecom_options[], lark_options[], webhook_options[],
    mail_options[];

int dingtalk_send(eg_message *message, const eg_options *options);
int wecom_send(eg_message *message, const eg_options *options);
int lark_send(eg_message *message, const eg_options *options);
int webhook_send(eg_message *message, const eg_options *options);

const char *mail_check(const eg_options *options);
int mail_send(eg_message *message, const eg_options *options);
