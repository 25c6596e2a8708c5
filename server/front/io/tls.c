/* Runs OpenSSL on a custom BIO, which reads from memory and writes to the socket. So one recv
 * brings all the records that have come, and no connection keeps a buffer for reading. */
#include "front/io/tls.h"

#include "base/buffer.h"
#include "tls/certificates.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
    RECORD_BYTES = 16384
};

struct tls {
    SSL *ssl;            /* use it through ssl_of */
    struct sparse pages; /* that hold it */
    int fd;
    void (*on_failure)(struct socket *socket, const char *cause);
    struct input unread;      /* what OpenSSL has yet to read, during a decode */
    struct buffer ciphertext; /* kept while a decode waits for room */
    size_t retry_size;        /* of a write to repeat, which must not grow; or 0 */
    bool is_ready;
    bool is_full; /* the socket has not taken the last write */
    bool has_ended, has_failed;
};

static SSL *ssl_of(struct tls *tls) {
    sparse_use(&tls->pages);
    return tls->ssl;
}

/* ---- The BIO ---- */

static int bio_read(BIO *bio, char *data, size_t room, size_t *size) {
    struct tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    *size = MIN(room, tls->unread.size);
    if (*size == 0) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(data, tls->unread.data, *size);
    input_use(&tls->unread, *size);
    return 1;
}

static int bio_write(BIO *bio, const char *data, size_t size, size_t *taken) {
    struct tls *tls = BIO_get_data(bio);
    ssize_t count = send(tls->fd, data, size, MSG_NOSIGNAL);
    tls->is_full = count < 0 && (errno == EAGAIN || errno == EINTR);
    BIO_clear_retry_flags(bio);
    if (tls->is_full)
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

/* ---- The transport ---- */

static void fail(struct socket *socket, const char *cause) {
    struct tls *tls = socket->state;
    socket->is_broken = true;
    if (!tls->has_failed)
        tls->on_failure(socket, cause);
    tls->has_failed = true;
}

static size_t decrypt(struct socket *socket, char *plain, size_t room) {
    struct tls *tls = socket->state;
    size_t size = 0, count;
    while (SSL_read_ex(ssl_of(tls), plain + size, room - size, &count)) {
        size += count;
        if (tls->unread.size == 0 && !SSL_has_pending(ssl_of(tls)))
            return size;
    }
    int error = SSL_get_error(ssl_of(tls), 0);
    socket->decode_needs_room = error == SSL_ERROR_WANT_WRITE;
    tls->has_ended = error == SSL_ERROR_ZERO_RETURN;
    if (error != SSL_ERROR_WANT_READ && !socket->decode_needs_room && !tls->has_ended)
        fail(socket, ERR_peek_error() ? openssl_reason() : "the connection is lost");
    return size;
}

/* The socket reads nothing while ciphertext is kept, so there is never both. */
static struct input tls_decode(struct socket *socket, struct input raw) {
    struct tls *tls = socket->state;
    struct buffer kept = tls->ciphertext;
    char *plain = socket->loop->scratch + READ_BYTES;
    if (tls->has_failed || tls->has_ended)
        return NO_INPUT;
    tls->ciphertext = (struct buffer){0};
    tls->unread = kept.size > 0 ? (struct input){kept.data, kept.size} : raw;
    socket->decode_needs_room = false;
    size_t size = decrypt(socket, plain, SOCKET_SCRATCH_BYTES - READ_BYTES);
    tls->is_ready |= SSL_is_init_finished(ssl_of(tls));
    socket->input_ended |= tls->has_ended;
    if (socket->decode_needs_room &&
        !buffer_append(&tls->ciphertext, tls->unread.data, tls->unread.size))
        fail(socket, strerror(ENOMEM));
    tls->unread = NO_INPUT;
    buffer_free(&kept);
    return (struct input){plain, size};
}

/* Gives the bytes from `skip` on, up to `most`: in place, or else joined in `joined`. */
static struct input next_record(const struct iovec *pieces, int count, size_t skip, size_t most,
                                char *joined) {
    size_t size = 0;
    for (int i = 0; i < count && size < most; i++) {
        size_t skipped = MIN(skip, pieces[i].iov_len);
        size_t taken = MIN(pieces[i].iov_len - skipped, most - size);
        const char *data = (const char *)pieces[i].iov_base + skipped;
        skip -= skipped;
        if (size == 0 && (taken == most || i == count - 1))
            return (struct input){data, taken};
        memcpy(joined + size, data, taken);
        size += taken;
    }
    return (struct input){joined, size};
}

static ssize_t tls_send(struct socket *socket, const struct iovec *pieces, int count,
                        bool is_followed) {
    (void)is_followed;
    struct tls *tls = socket->state;
    char joined[RECORD_BYTES];
    size_t sent = 0;
    for (size_t taken; !tls->has_failed; sent += taken) {
        struct input record = next_record(
            pieces, count, sent, tls->retry_size ? tls->retry_size : sizeof joined, joined);
        if (record.size == 0)
            break;
        tls->is_full = false;
        bool is_written = SSL_write_ex(ssl_of(tls), record.data, record.size, &taken);
        tls->retry_size = is_written ? 0 : record.size;
        tls->has_failed = !is_written && !tls->is_full;
        if (!is_written)
            break;
    }
    if (tls->has_failed)
        ERR_clear_error();
    errno = tls->has_failed ? EPIPE : EAGAIN;
    return sent > 0 ? (ssize_t)sent : -1;
}

/* Sends close_notify, if the socket takes it. */
static void tls_end(struct socket *socket) {
    struct tls *tls = socket->state;
    if (tls->is_ready && !tls->has_failed && !tls->is_full && SSL_shutdown(ssl_of(tls)) < 0)
        ERR_clear_error();
}

static void tls_free(struct socket *socket) {
    struct tls *tls = socket->state;
    SSL_free(ssl_of(tls));
    buffer_free(&tls->ciphertext);
    free(tls);
}

static const struct transport TLS = {tls_decode, tls_send, tls_end, tls_free, false};

bool tls_start(struct socket *socket, SSL *ssl, struct sparse pages,
               void (*on_failure)(struct socket *socket, const char *cause)) {
    const BIO_METHOD *method = bio_method();
    struct tls *tls = malloc(sizeof *tls);
    BIO *bio = tls && method ? BIO_new(method) : NULL;
    if (!bio) {
        SSL_free(ssl);
        free(tls);
        ERR_clear_error();
        return false;
    }
    *tls = (struct tls){.ssl = ssl, .pages = pages, .fd = socket->fd, .on_failure = on_failure};
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    socket->transport = &TLS;
    socket->state = tls;
    return true;
}

SSL *tls_ssl_of(const struct socket *socket) {
    return socket->transport == &TLS ? ssl_of(socket->state) : NULL;
}

void tls_sweep(struct socket *socket, int64_t now_ms) {
    if (socket->transport == &TLS)
        sparse_sweep(&((struct tls *)socket->state)->pages, now_ms);
}

bool tls_is_ready(const struct socket *socket) {
    return socket->transport == &TLS && ((struct tls *)socket->state)->is_ready;
}
