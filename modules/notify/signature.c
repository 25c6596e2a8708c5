/* Computes the signatures: HMAC-SHA256, with "TIMESTAMP\nSECRET" as the text or as the key. */
#include "signature.h"
#include "../common/clock.h"

#include <openssl/hmac.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool sign(struct signature *signature, enum signer signer, const char *secret) {
    bool is_lark = signer == SIGNER_LARK;
    snprintf(signature->timestamp, sizeof signature->timestamp, "%lld",
             clock_ms(CLOCK_REALTIME) / (is_lark ? 1000 : 1));
    char *joined;
    if (asprintf(&joined, "%s\n%s", signature->timestamp, secret) < 0)
        return false;
    const char *key = is_lark ? joined : secret, *text = is_lark ? "" : joined;
    unsigned char hash[EVP_MAX_MD_SIZE];
    unsigned size;
    bool is_signed = HMAC(EVP_sha256(), key, (int)strlen(key), (const unsigned char *)text,
                          strlen(text), hash, &size) &&
                     EVP_EncodeBlock((unsigned char *)signature->base64, hash, (int)size);
    free(joined);
    return is_signed;
}
