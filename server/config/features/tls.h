/* A host's TLS settings, with the directives of httpd's mod_ssl. */
#pragma once

#include "config/schema/directive.h"

enum {
    MAX_CERTIFICATES = 4, /* per host: one for each key type */
    TLS_1_2 = 1,
    TLS_1_3 = 2,
};

/* A host inherits each setting that it lacks from the main server. Certificates, keys and the chain
 * are inherited together, and only if the host has no certificate. */
struct tls_config {
    struct word certificates[MAX_CERTIFICATES], keys[MAX_CERTIFICATES], chain;
    size_t certificate_count, key_count;
    unsigned versions;
    struct word ciphers, ciphers_1_3;
    struct word engine; /* only checked against the Listen lines */
    int64_t honours_order, has_tickets;
    bool needs_own_context; /* false if the host can share the main server's TLS context */
};

/* Whether both allow the same TLS versions and ciphers. */
bool tls_has_same_rules(const struct tls_config *a, const struct tls_config *b);

/* The key file of a certificate. Without an SSLCertificateKeyFile, this is the certificate's
 * file. */
static inline struct word tls_key_of(const struct tls_config *tls, size_t index) {
    return index < tls->key_count ? tls->keys[index] : tls->certificates[index];
}

/* ---- Directives ---- */

#define DEFAULT_CIPHERS "ECDHE+AESGCM:ECDHE+CHACHA20"

void apply_certificate(struct builder *builder, const struct node *node);
void apply_certificate_key(struct builder *builder, const struct node *node);
void apply_certificate_chain(struct builder *builder, const struct node *node);
void apply_ssl_engine(struct builder *builder, const struct node *node);
void apply_ssl_protocol(struct builder *builder, const struct node *node);
void apply_cipher_suite(struct builder *builder, const struct node *node);
void finish_tls(struct builder *builder);

/* clang-format off */
static const struct directive tls_rows[] = {
    {.name = "SSLCertificateFile", .syntax = "FILE", .contexts = IN_SERVER | IN_HOST,
     .apply = apply_certificate,
     .help = "A PEM certificate, then its intermediates; one line for each kind of key"},
    {.name = "SSLCertificateKeyFile", .syntax = "FILE", .contexts = IN_SERVER | IN_HOST,
     .apply = apply_certificate_key, .derived = "the certificate's file",
     .help = "Its private key, as PEM with no pass phrase"},
    {.name = "SSLCertificateChainFile", .syntax = "FILE", .contexts = IN_SERVER | IN_HOST,
     .apply = apply_certificate_chain,
     .help = "Further intermediates to send"},
    {.name = "SSLEngine", .syntax = "On|Off", .contexts = IN_SERVER | IN_HOST,
     .apply = apply_ssl_engine,
     .help = "Only checks that Listen, which turns TLS on, says the same"},
    {.name = "SSLProtocol", .syntax = "[+|-]all|TLSv1.2|TLSv1.3...",
     .contexts = IN_SERVER | IN_HOST, .optional_words = 15, .apply = apply_ssl_protocol,
     .fallback = "all",
     .help = "The versions of TLS that clients may use"},
    {.name = "SSLCipherSuite", .syntax = "[SSL|TLSv1.3] CIPHERS", .contexts = IN_SERVER | IN_HOST,
     .optional_words = 1, .apply = apply_cipher_suite, .fallback = DEFAULT_CIPHERS,
     .help = "The ciphers of TLS 1.2 as OpenSSL writes them, or those of TLS 1.3"},
    {.name = "SSLHonorCipherOrder", .contexts = IN_SERVER | IN_HOST,
     STORED_IN(tls_config, honours_order), AS_FLAG, .fallback = "Off",
     .help = "Whether the server's order of ciphers counts, and not the client's"},
    {.name = "SSLSessionTickets", .contexts = IN_SERVER | IN_HOST,
     STORED_IN(tls_config, has_tickets), AS_FLAG, .fallback = "On",
     .help = "Whether clients may resume a session"},
    {0},
};
/* clang-format on */
