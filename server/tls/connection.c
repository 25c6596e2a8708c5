/* Implements a TLS connection on a custom BIO, which reads from memory and writes to the socket. */
#include "tls/connection.h"

#include "tls/certificates.h"

#include <errno.h>
#include <openssl/err.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

enum {
    MAX_SEND_BYTES = 1 << 20 /* so that one fast reader does not keep a loop encrypting */
};

/* ---- The BIO ---- */

static int bio_read(BIO *bio, char *data, size_t room, size_t *size) {
    struct tls_connection *link = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *size = room < link->unread_size ? room : link->unread_size;
    if (*size == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(data, link->unread, *size);
    link->unread += *size;
    link->unread_size -= *size;
    return 1;
}

static int bio_write(BIO *bio, const char *data, size_t size, size_t *taken) {
    struct tls_connection *link = BIO_get_data(bio);
    ssize_t count = send(link->fd, data, size, MSG_NOSIGNAL);
    link->is_full = count < 0 && (errno == EAGAIN || errno == EINTR);
    BIO_clear_retry_flags(bio);
    if (link->is_full)
        BIO_set_retry_write(bio);
    *taken = count > 0 ? (size_t)count : 0;
    return count > 0;
}

static long bio_control(BIO *bio, int command, long number, void *pointer) {
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* Not pthread_once, which could never retry after running out of memory. */
static const BIO_METHOD *bio_method(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static BIO_METHOD *method;
    pthread_mutex_lock(&lock);
    if (!method && (method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "eagerd"))) {
        BIO_meth_set_read_ex(method, bio_read);
        BIO_meth_set_write_ex(method, bio_write);
        BIO_meth_set_ctrl(method, bio_control);
    }
    const BIO_METHOD *made = method;
    pthread_mutex_unlock(&lock);
    return made;
}

/* ---- The connection ---- */

struct tls_connection *tls_connection_new(const struct tls_contexts *contexts, int fd,
                                          struct host_key host_key) {
    const BIO_METHOD *method = bio_method();
    struct tls_connection *link = malloc(sizeof *link);
    SSL *ssl = link && method ? SSL_new(contexts->first) : NULL;
    BIO *bio = ssl && SSL_set_app_data(ssl, &link->choice) ? BIO_new(method) : NULL;
    if (!bio) {
        SSL_free(ssl);
        free(link);
        ERR_clear_error();
        return NULL;
    }
    *link = (struct tls_connection){.ssl = ssl, .fd = fd, .choice.host_key = host_key};
    BIO_set_data(bio, link);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    SSL_set_accept_state(ssl);
    return link;
}

void tls_connection_free(struct tls_connection *link) {
    if (!link)
        return;
    SSL_free(link->ssl);
    buffer_free(&link->ciphertext);
    free(link);
}

static void fail(struct tls_connection *link) {
    link->failure = ERR_peek_error() ? openssl_reason() : "the connection is lost";
}

static size_t decrypt_records(struct tls_connection *link, char *plain, size_t room) {
    size_t size = 0, count;
    /* Clear any error that a module's hook has left, or SSL_get_error would report it. */
    if (ERR_peek_error())
        ERR_clear_error();
    while (SSL_read_ex(link->ssl, plain + size, room - size, &count)) {
        size += count;
        if (link->unread_size == 0 && !SSL_has_pending(link->ssl))
            return size;
    }
    int error = SSL_get_error(link->ssl, 0);
    link->wants_room = error == SSL_ERROR_WANT_WRITE;
    link->has_ended = error == SSL_ERROR_ZERO_RETURN;
    if (error != SSL_ERROR_WANT_READ && !link->wants_room && !link->has_ended)
        fail(link);
    return size;
}

size_t tls_decrypt(struct tls_connection *link, const char *fresh, size_t size, char *plain,
                   size_t room) {
    struct buffer *kept = &link->ciphertext;
    bool was_kept = kept->size > 0;
    if (was_kept && !buffer_append(kept, fresh, size))
        link->failure = strerror(ENOMEM);
    if (link->failure || link->has_ended || (!was_kept && size == 0 && !link->wants_room)) {
        buffer_free(kept);
        return 0;
    }
    link->unread = was_kept ? kept->data : fresh;
    link->unread_size = was_kept ? kept->size : size;
    link->wants_room = false;
    size_t decrypted = decrypt_records(link, plain, room);
    link->is_ready |= SSL_is_init_finished(link->ssl);
    if (!link->wants_room)
        buffer_free(kept);
    else if (was_kept)
        buffer_consume(kept, kept->size - link->unread_size);
    else if (!buffer_append(kept, link->unread, link->unread_size))
        link->failure = strerror(ENOMEM);
    link->unread_size = 0;
    return decrypted;
}

/* Avoids SSL_get_error, which errors left by a module on this thread would mislead. */
ssize_t tls_send(struct tls_connection *link, const struct iovec pieces[2]) {
    char joined[TLS_RECORD_BYTES];
    size_t first = pieces[0].iov_len, all = first + pieces[1].iov_len, sent = 0;
    while (sent < all && sent < MAX_SEND_BYTES && !link->failure) {
        size_t size = all - sent < sizeof joined ? all - sent : sizeof joined, count;
        if (link->retry_size > 0 && link->retry_size < size)
            size = link->retry_size;
        const char *data = sent < first ? (const char *)pieces[0].iov_base + sent
                                        : (const char *)pieces[1].iov_base + (sent - first);
        if (sent < first && sent + size > first) {
            memcpy(joined, data, first - sent);
            memcpy(joined + (first - sent), pieces[1].iov_base, size - (first - sent));
            data = joined;
        }
        link->is_full = false;
        bool is_written = SSL_write_ex(link->ssl, data, size, &count);
        link->retry_size = is_written ? 0 : size;
        if (is_written)
            sent += count;
        else if (link->is_full)
            break;
        else
            fail(link);
    }
    errno = link->failure ? EPIPE : EAGAIN;
    return sent > 0 || all == 0 ? (ssize_t)sent : -1;
}

void tls_shutdown(struct tls_connection *link) {
    if (link->is_ready && !link->failure && !link->is_full && SSL_shutdown(link->ssl) < 0)
        ERR_clear_error();
}

bool tls_has_chosen_http2(const struct tls_connection *link) {
    const unsigned char *name;
    unsigned size;
    SSL_get0_alpn_selected(link->ssl, &name, &size);
    return size == 2 && memcmp(name, "h2", 2) == 0;
}
