/* Formats a message as an Internet mail (RFC 5322). */
#pragma once

#include <eagerd_hooks.h>

#include <stdbool.h>

/* Whether it is a plain name@domain in ASCII, which needs no quoting in a header or a command. */
bool is_mail_address(const char *text);

/* Returns ASCII lines with CRLF, for the caller to free. `to` is a list. NULL if out of memory. */
char *mail_format(const eg_message *message, const char *from, const char *to);
