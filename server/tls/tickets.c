/* Rotates the ticket keys. The shared file has no lock: if two fronts rotate at once, some
 * clients just need a full handshake. */
#include "tls/tickets.h"

#include <openssl/core_names.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct ticket_keys {
    int64_t made_ms;
    struct ticket_key {
        bool is_made;
        unsigned char name[16], cipher[32], mac[32];
    } current, previous;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* only the main thread writes */
static struct ticket_keys keys;

/* The file has no permissions, so a generation cannot open it through /proc. */
int tickets_create(void) {
    int file = memfd_create("eagerd-tickets", MFD_CLOEXEC);
    if (file >= 0)
        fchmod(file, 0);
    return file;
}

static bool are_fresh(const struct ticket_keys *some, int64_t now_ms, int periods) {
    return some->current.is_made && now_ms - some->made_ms < periods * (int64_t)TICKET_KEY_MS;
}

void tickets_renew(int file, int64_t now_ms) {
    if (are_fresh(&keys, now_ms, 1))
        return;
    struct ticket_keys next;
    if (pread(file, &next, sizeof next, 0) != sizeof next)
        next = keys;
    if (!are_fresh(&next, now_ms, 1)) {
        next.previous = are_fresh(&next, now_ms, 2) ? next.current : (struct ticket_key){0};
        next.made_ms = now_ms;
        next.current.is_made = RAND_priv_bytes((void *)&next.current, sizeof next.current) == 1;
        (void)!pwrite(file, &next, sizeof next, 0);
    }
    pthread_mutex_lock(&lock);
    keys = next;
    pthread_mutex_unlock(&lock);
}

/* OpenSSL's callback. Returns 0 for no ticket, 1 for encrypted, and 2 for decrypted and to
 * renew. */
static int choose_key(SSL *ssl, unsigned char name[16], unsigned char *iv, EVP_CIPHER_CTX *cipher,
                      EVP_MAC_CTX *mac, int encrypts) {
    (void)ssl;
    pthread_mutex_lock(&lock);
    struct ticket_key key = encrypts || memcmp(name, keys.current.name, sizeof key.name) == 0
                                ? keys.current
                                : keys.previous;
    pthread_mutex_unlock(&lock);
    if (encrypts)
        memcpy(name, key.name, sizeof key.name);
    if (!key.is_made || memcmp(name, key.name, sizeof key.name) != 0)
        return 0;
    OSSL_PARAM parameters[] = {OSSL_PARAM_octet_string(OSSL_MAC_PARAM_KEY, key.mac, sizeof key.mac),
                               OSSL_PARAM_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 6),
                               OSSL_PARAM_END};
    if ((encrypts && RAND_bytes(iv, EVP_CIPHER_get_iv_length(EVP_aes_256_cbc())) != 1) ||
        !EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), NULL, key.cipher, iv, encrypts) ||
        !EVP_MAC_CTX_set_params(mac, parameters))
        return -1;
    return encrypts ? 1 : 2;
}

void tickets_use_in(SSL_CTX *context) {
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_timeout(context, TICKET_KEY_MS / 1000);
    SSL_CTX_set_tlsext_ticket_key_evp_cb(context, choose_key);
}
