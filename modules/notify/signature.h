/* The signatures of DingTalk and Lark, which put the same parts in different places. */
#pragma once

#include <stdbool.h>

struct signature {
    char timestamp[24];
    char base64[45];
};

enum signer {
    SIGNER_DINGTALK,
    SIGNER_LARK,
};

/* Signs the present moment. False if libcrypto fails. */
bool sign(struct signature *signature, enum signer signer, const char *secret);
