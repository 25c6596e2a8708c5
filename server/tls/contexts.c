/* Creates the contexts. A handshake begins in the first, and switches to its host's by SNI. */
#include "tls/contexts.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "tls/certificates.h"
#include "tls/tickets.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/kdf.h>
#include <openssl/sha.h>
#include <stdlib.h>

/* ---- Handshake callbacks, which run on an event loop ---- */

/* Chooses the host by SNI, a list of one name (RFC 6066, section 3). OpenSSL validates it later. */
static const struct host_config *host_named_in(SSL *ssl, const struct config *config,
                                               struct host_key host_key) {
    const unsigned char *list;
    size_t size;
    bool has_name =
        SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_server_name, &list, &size) && size > 5;
    return config_choose_host(config, host_key, has_name ? (const char *)list + 5 : NULL,
                              has_name ? size - 5 : 0);
}

/* The ClientHello callback. Unlike the SNI callback, it runs before the TLS version is chosen. */
static int on_hello(SSL *ssl, int *alert, void *argument) {
    (void)argument;
    struct tls_choice *choice = SSL_get_app_data(ssl);
    *alert = SSL_AD_HANDSHAKE_FAILURE;
    if (!choice)
        return SSL_CLIENT_HELLO_ERROR;
    const struct tls_contexts *contexts = choice->contexts;
    const struct config *config = contexts->config;
    choice->host = host_named_in(ssl, config, choice->host_key);
    SSL_CTX *context = contexts->hosts[choice->host - config->hosts].context;
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    unsigned char session_context[SHA256_DIGEST_LENGTH]; /* a session resumes only on its host */
    const char *label = choice->host->label;
    if (!context || !SSL_set_SSL_CTX(ssl, context) ||
        !SHA256((const unsigned char *)label, strlen(label), session_context) ||
        !SSL_set_session_id_context(ssl, session_context, sizeof session_context))
        return SSL_CLIENT_HELLO_ERROR;
    SSL_clear_options(ssl, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_TICKET);
    SSL_set_options(ssl, SSL_CTX_get_options(context));
    SSL_set_min_proto_version(ssl, SSL_CTX_get_min_proto_version(context));
    SSL_set_max_proto_version(ssl, SSL_CTX_get_max_proto_version(context));
    SSL_set_num_tickets(ssl, SSL_CTX_get_num_tickets(context));
    return SSL_CLIENT_HELLO_SUCCESS;
}

/* The SNI callback. Without one, OpenSSL would not acknowledge the name. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the type is OpenSSL's. */
static int on_name(SSL *ssl, int *alert, void *argument) {
    (void)ssl, (void)alert, (void)argument;
    return SSL_TLSEXT_ERR_OK;
}

/* Finds a protocol in the client's ALPN list, which OpenSSL has validated. */
static const unsigned char *find_offer(const unsigned char *offers, unsigned size,
                                       const char *name) {
    for (const unsigned char *at = offers; at < offers + size; at += 1 + *at)
        if (*at == strlen(name) && memcmp(at + 1, name, *at) == 0)
            return at;
    return NULL;
}

/* Browsers refuse HTTP/2 with any other kind of cipher (RFC 9113, section 9.2.2). */
static bool suits_http2(const SSL_CIPHER *cipher) {
    return !cipher || (SSL_CIPHER_is_aead(cipher) && SSL_CIPHER_get_kx_nid(cipher) != NID_kx_rsa);
}

static int on_protocols(SSL *ssl, const unsigned char **name, unsigned char *name_size,
                        const unsigned char *offers, unsigned size, void *argument) {
    (void)argument;
    const struct tls_choice *choice = SSL_get_app_data(ssl);
    if (!choice)
        return SSL_TLSEXT_ERR_ALERT_FATAL;
    const struct host_protocols *protocols = &choice->host->protocols;
    const unsigned char *chosen = find_offer(offers, size, "http/1.1"),
                        *h2 = find_offer(offers, size, "h2");
    if (h2 && protocols->has_h2 && (protocols->prefers_h2 || !chosen) &&
        suits_http2(SSL_get_pending_cipher(ssl)))
        chosen = h2;
    if (!chosen)
        chosen = find_offer(offers, size, "http/1.0");
    if (!chosen)
        return SSL_TLSEXT_ERR_ALERT_FATAL; /* as RFC 7301 asks, in section 3.2 */
    *name = chosen + 1;
    *name_size = *chosen;
    return SSL_TLSEXT_ERR_OK;
}

SSL *tls_accept(struct tls_choice *choice, struct sparse *pages) {
    SSL *ssl = tls_new_in_pages(choice->contexts->first, pages);
    if (!ssl || !SSL_set_app_data(ssl, choice)) {
        SSL_free(ssl);
        ERR_clear_error();
        return NULL;
    }
    SSL_set_accept_state(ssl);
    return ssl;
}

/* ---- Creating the contexts ---- */

static bool set_ciphers(SSL_CTX *context, const struct tls_config *tls, struct diagnostics *diag) {
    const struct word *wrong = NULL;
    if (!SSL_CTX_set_cipher_list(context, tls->ciphers.text))
        wrong = &tls->ciphers;
    else if (tls->ciphers_1_3.text && !SSL_CTX_set_ciphersuites(context, tls->ciphers_1_3.text))
        wrong = &tls->ciphers_1_3;
    return !wrong ||
           diag_add(diag, wrong->pos, "SSLCipherSuite %s: %s; `openssl ciphers` lists them%s",
                    wrong->text, openssl_reason(),
                    wrong == &tls->ciphers && strncmp(wrong->text, "TLS_", 4) == 0
                        ? ", and those of TLS 1.3 follow the word TLSv1.3"
                        : "");
}

/* OpenSSL loads all algorithms of a kind at the first use of one, and any that it lacks memory for
 * stay missing. SSL_CTX_new leaves these kinds until the first handshake, so load them now. */
static bool load_algorithms(void) {
    EVP_KDF *for_1_2 = EVP_KDF_fetch(NULL, OSSL_KDF_NAME_TLS1_PRF, NULL),
            *for_1_3 = EVP_KDF_fetch(NULL, OSSL_KDF_NAME_TLS1_3_KDF, NULL);
    EVP_MAC *mac = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL);
    bool has_all = for_1_2 && for_1_3 && mac;
    EVP_KDF_free(for_1_2);
    EVP_KDF_free(for_1_3);
    EVP_MAC_free(mac);
    return has_all;
}

static SSL_CTX *make_context(const struct tls_config *tls) {
    SSL_CTX *context = load_algorithms() ? SSL_CTX_new(TLS_server_method()) : NULL;
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context,
                                  tls->versions & TLS_1_2 ? TLS1_2_VERSION : TLS1_3_VERSION);
    SSL_CTX_set_max_proto_version(context,
                                  tls->versions & TLS_1_3 ? TLS1_3_VERSION : TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION |
                                     (tls->honours_order ? SSL_OP_CIPHER_SERVER_PREFERENCE : 0) |
                                     (tls->has_tickets ? 0 : SSL_OP_NO_TICKET));
    if (!tls->has_tickets)
        SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_dh_auto(context, 1);
    SSL_CTX_set_client_hello_cb(context, on_hello, NULL);
    SSL_CTX_set_tlsext_servername_callback(context, on_name);
    SSL_CTX_set_alpn_select_cb(context, on_protocols, NULL);
    tickets_use_in(context);
    return context;
}

bool tls_contexts_make(struct tls_contexts *contexts, const struct config *config,
                       const struct credentials *credentials, struct diagnostics *diag) {
    unsigned earlier_errors = diag->count;
    *contexts = (struct tls_contexts){
        .config = config, .hosts = must(calloc(config->host_count, sizeof *contexts->hosts))};
    for (size_t i = 0; i < config->host_count; i++) {
        const struct tls_config *tls = &config->hosts[i].tls;
        struct host_context *host = &contexts->hosts[i];
        if (tls->certificate_count == 0)
            continue;
        if (!tls->needs_own_context && SSL_CTX_up_ref(contexts->hosts[0].context))
            host->context = contexts->hosts[0].context;
        else if (!(host->context = make_context(tls)))
            return diag_add(diag, NOWHERE, "cannot set OpenSSL up: %s", openssl_reason());
        else if (set_ciphers(host->context, tls, diag))
            certificates_use(host->context, tls, credentials, host->expiries_ms, diag);
        if (!contexts->first)
            contexts->first = host->context;
    }
    return diag->count == earlier_errors;
}

bool tls_contexts_load(struct tls_contexts *contexts, const struct config *config,
                       struct diagnostics *diag) {
    struct credentials credentials = {0};
    bool is_good = credentials_read(&credentials, config, diag) &&
                   tls_contexts_make(contexts, config, &credentials, diag);
    credentials_free(&credentials);
    return is_good;
}

void tls_contexts_warn_of_expiry(const struct tls_contexts *contexts) {
    for (size_t i = 0; contexts->first && i < contexts->config->host_count; i++) {
        const int64_t *expiries_ms = contexts->hosts[i].expiries_ms;
        for (size_t j = 0; j < MAX_CERTIFICATES; j++)
            if (expiries_ms[j] && expiries_ms[j] < clock_date_ms())
                log_core(LEVEL_WARN, "the certificate in %s has expired; renew it, and reload",
                         contexts->config->hosts[i].tls.certificates[j].text);
    }
}

void tls_contexts_free(struct tls_contexts *contexts) {
    for (size_t i = 0; contexts->hosts && i < contexts->config->host_count; i++)
        SSL_CTX_free(contexts->hosts[i].context);
    free(contexts->hosts);
    *contexts = (struct tls_contexts){0};
}
