/* Computes the signatures: HMAC-SHA256, with "TIMESTAMP\nSECRET" as the text or as the key. */
#include "signature.h"

#include <openssl/hmac.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Sets the timestamp, and returns it joined to the secret, for the caller to free; or NULL. */
static char *stamp(struct signature *signature, long long unit_ms, const char *secret) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    snprintf(signature->timestamp, sizeof signature->timestamp, "%lld",
             (now.tv_sec * 1000LL + now.tv_nsec / 1000000) / unit_ms);
    char *joined;
    return asprintf(&joined, "%s\n%s", signature->timestamp, secret) < 0 ? NULL : joined;
}

static bool sign(struct signature *signature, const char *key, const char *text) {
    unsigned char hash[EVP_MAX_MD_SIZE];
    unsigned size;
    return HMAC(EVP_sha256(), key, (int)strlen(key), (const unsigned char *)text, strlen(text),
                hash, &size) &&
           EVP_EncodeBlock((unsigned char *)signature->base64, hash, (int)size);
}

bool sign_for_dingtalk(struct signature *signature, const char *secret) {
    char *joined = stamp(signature, 1, secret);
    bool is_signed = joined && sign(signature, secret, joined);
    free(joined);
    return is_signed;
}

bool sign_for_lark(struct signature *signature, const char *secret) {
    char *joined = stamp(signature, 1000, secret);
    bool is_signed = joined && sign(signature, joined, "");
    free(joined);
    return is_signed;
}
