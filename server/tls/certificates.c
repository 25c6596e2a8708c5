/* Parses PEM from memory, since this process may no longer be allowed to read the files. */
#include "tls/certificates.h"

#include "base/must.h"

#include <openssl/err.h>
#include <time.h>

const char *openssl_reason(void) {
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return reason ? reason : "OpenSSL gives no reason";
}

static BIO *open_file(const struct credentials *credentials, struct word path) {
    const char *content = credentials_find(credentials, path.text);
    return must(BIO_new_mem_buf(content ? content : "", -1));
}

/* The pass phrase callback. Without one, OpenSSL would prompt on the terminal. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the type is OpenSSL's. */
static int note_encryption(char *phrase, int room, int writes, void *is_encrypted) {
    (void)phrase, (void)room, (void)writes;
    *(bool *)is_encrypted = true;
    return -1;
}

static bool read_certificates(STACK_OF(X509) * all, const struct credentials *credentials,
                              const char *directive, struct word path, struct diagnostics *diag) {
    BIO *file = open_file(credentials, path);
    int before = sk_X509_num(all);
    for (X509 *next; (next = PEM_read_bio_X509_AUX(file, NULL, note_encryption, &(bool){false}));)
        if (!sk_X509_push(all, next))
            out_of_memory();
    BIO_free(file);
    bool has_ended = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    const char *reason = openssl_reason();
    if (!has_ended)
        return diag_add(diag, path.pos, "%s %s: a certificate is damaged or cut short: %s",
                        directive, path.text, reason);
    return sk_X509_num(all) > before ||
           diag_add(diag, path.pos, "%s %s: it has no -----BEGIN CERTIFICATE-----", directive,
                    path.text);
}

/* NULL on failure, with the cause in `diag`. */
static EVP_PKEY *read_key(const struct tls_config *tls, size_t index,
                          const struct credentials *credentials, struct diagnostics *diag) {
    struct word path = tls_key_of(tls, index);
    BIO *file = open_file(credentials, path);
    bool is_encrypted = false, has_line = index < tls->key_count;
    EVP_PKEY *key = PEM_read_bio_PrivateKey(file, NULL, note_encryption, &is_encrypted);
    BIO_free(file);
    ERR_clear_error();
    if (!key)
        diag_add(diag, path.pos, "%s %s: %s",
                 has_line ? "SSLCertificateKeyFile" : "SSLCertificateFile", path.text,
                 is_encrypted ? "the key has a pass phrase; take that off with `openssl pkey`, and "
                                "let only root read the file"
                 : has_line   ? "it has no private key in PEM form"
                              : "it has no private key, so add an SSLCertificateKeyFile");
    return key;
}

static bool install(SSL_CTX *context, X509 *own, EVP_PKEY *key, STACK_OF(X509) * chain,
                    const struct tls_config *tls, size_t index, struct diagnostics *diag) {
    struct word path = tls->certificates[index], key_path = tls_key_of(tls, index);
    if (!X509_check_private_key(own, key)) {
        ERR_clear_error();
        return diag_add(diag, key_path.pos,
                        "the key in %s does not match the first certificate in %s", key_path.text,
                        path.text);
    }
    if (SSL_CTX_use_cert_and_key(context, own, key, chain, 0))
        return true;
    bool is_second = ERR_GET_REASON(ERR_peek_error()) == SSL_R_NOT_REPLACING_CERTIFICATE;
    const char *reason = openssl_reason();
    return diag_add(diag, path.pos, "SSLCertificateFile %s: %s", path.text,
                    is_second ? "this host already has one with that kind of key; another name "
                                "needs a <VirtualHost> of its own"
                              : reason);
}

static int64_t expiry_ms(const X509 *certificate) {
    struct tm parts;
    return ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &parts) ? timegm(&parts) * INT64_C(1000)
                                                                    : 0;
}

bool certificates_use(SSL_CTX *context, const struct tls_config *tls,
                      const struct credentials *credentials, int64_t expiries_ms[MAX_CERTIFICATES],
                      struct diagnostics *diag) {
    bool is_good = true;
    for (size_t i = 0; is_good && i < tls->certificate_count; i++) {
        STACK_OF(X509) *chain = must(sk_X509_new_null());
        is_good =
            read_certificates(chain, credentials, "SSLCertificateFile", tls->certificates[i],
                              diag) &&
            (!tls->chain.text ||
             read_certificates(chain, credentials, "SSLCertificateChainFile", tls->chain, diag));
        X509 *own = sk_X509_shift(chain);
        EVP_PKEY *key = is_good ? read_key(tls, i, credentials, diag) : NULL;
        is_good = key && install(context, own, key, chain, tls, i, diag);
        expiries_ms[i] = is_good ? expiry_ms(own) : 0;
        EVP_PKEY_free(key);
        X509_free(own);
        sk_X509_pop_free(chain, X509_free);
    }
    return is_good;
}
