/* A host's TLS settings and protocols. */
#pragma once

#include "config/word.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    MAX_CERTIFICATES = 4, /* of a host: one for each kind of key */
    TLS_1_2 = 1,
    TLS_1_3 = 2,
};

/* What a host does not set is the main server's, and the files go together. */
struct tls_config {
    struct word certificates[MAX_CERTIFICATES], keys[MAX_CERTIFICATES], chain;
    size_t certificate_count, key_count;
    unsigned versions;
    struct word ciphers, ciphers_1_3;
    struct word engine; /* only checked against the Listen lines */
    int64_t honours_order, has_tickets;
    bool is_own; /* it differs from the main server's */
};

struct protocols {
    bool is_written;
    bool has_h2, has_h2c, names_http1, prefers_h2;
};

/* Whether they allow the same versions and ciphers. */
bool tls_has_same_rules(const struct tls_config *a, const struct tls_config *b);

/* The key's file, which may be the certificate's. */
static inline struct word tls_key_of(const struct tls_config *tls, size_t index) {
    return index < tls->key_count ? tls->keys[index] : tls->certificates[index];
}
