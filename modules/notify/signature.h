/* The signatures of DingTalk and Lark, which put the same parts in different places. */
#pragma once

#include <stdbool.h>

struct signature {
    char timestamp[24];
    char base64[45];
};

/* Both sign the present moment. False if libcrypto fails. */
bool sign_for_dingtalk(struct signature *signature, const char *secret);
bool sign_for_lark(struct signature *signature, const char *secret);
