/* The options `user` and `password` of a config centre or a mail server. */
#pragma once

#include <eagerd_hooks.h>

#define USER_OPTION                                                                                \
    { "user", 0, "The name to log in with" }
#define PASSWORD_OPTION                                                                            \
    { "password", EG_SECRET, "That user's password" }

/* Returns NULL or an error message. */
static inline const char *login_check(const eg_options *options) {
    if (!eg_option_value(options, "user") != !eg_option_value(options, "password"))
        return "user and password must be given together";
    return NULL;
}
