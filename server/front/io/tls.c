/* Runs OpenSSL on a custom BIO, which reads from memory and writes to the socket's queue. So one
 * read brings all the records that have come, one write takes many, and OpenSSL never waits for
 * room. */
#include "front/io/tls.h"

#include "front/io/sending.h"
#include "tls/certificates.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <string.h>
#include <sys/param.h>

enum {
    RECORD_BYTES = 16384
};

struct tls {
    SSL *ssl;            /* use it through ssl_of */
    struct sparse pages; /* that hold it */
    void (*on_failure)(struct socket *socket, const char *cause);
    struct input unread; /* what OpenSSL has yet to read, during a decode */
    bool is_ready, has_ended, has_failed;
};

static SSL *ssl_of(struct tls *tls) {
    sparse_use(&tls->pages);
    return tls->ssl;
}

/* ---- The BIO ---- */

static int bio_read(BIO *bio, char *data, size_t room, size_t *size) {
    struct tls *tls = ((struct socket *)BIO_get_data(bio))->state;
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
    struct socket *socket = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    socket_queue(socket, data, size);
    *taken = socket->is_broken ? 0 : size;
    return !socket->is_broken;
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
    tls->has_ended = error == SSL_ERROR_ZERO_RETURN;
    if (error != SSL_ERROR_WANT_READ && !tls->has_ended)
        fail(socket, ERR_peek_error() ? openssl_reason() : "the connection is lost");
    return size;
}

static struct input tls_decode(struct socket *socket, struct input raw) {
    struct tls *tls = socket->state;
    char *plain = socket->set->scratch + READ_BYTES;
    if (tls->has_failed || tls->has_ended)
        return NO_INPUT;
    tls->unread = raw;
    size_t size = decrypt(socket, plain, SOCKET_SCRATCH_BYTES - READ_BYTES);
    tls->is_ready |= SSL_is_init_finished(ssl_of(tls));
    socket->input_ended |= tls->has_ended;
    tls->unread = NO_INPUT;
    return (struct input){plain, size};
}

static void write_record(struct socket *socket, const char *data, size_t size) {
    struct tls *tls = socket->state;
    if (size == 0 || tls->has_failed || SSL_write_ex(ssl_of(tls), data, size, &size))
        return;
    tls->has_failed = socket->is_broken = true;
    ERR_clear_error();
}

/* A record is encrypted from where it lies, unless it has to be joined from several pieces. */
static void tls_encode(struct socket *socket, const struct iovec *pieces, int count) {
    char joined[RECORD_BYTES];
    size_t joined_size = 0;
    for (int i = 0; i < count; i++) {
        struct input piece = {pieces[i].iov_base, pieces[i].iov_len};
        for (size_t size; piece.size > 0; input_use(&piece, size)) {
            size = MIN(piece.size, RECORD_BYTES - joined_size);
            if (joined_size == 0 && (size == RECORD_BYTES || i == count - 1)) {
                write_record(socket, piece.data, size);
                continue;
            }
            memcpy(joined + joined_size, piece.data, size);
            joined_size = (joined_size + size) % RECORD_BYTES;
            if (joined_size == 0)
                write_record(socket, joined, RECORD_BYTES);
        }
    }
    write_record(socket, joined, joined_size);
}

/* Queues close_notify, once. */
static void tls_end(struct socket *socket) {
    struct tls *tls = socket->state;
    if (tls->is_ready && !tls->has_failed && !(SSL_get_shutdown(ssl_of(tls)) & SSL_SENT_SHUTDOWN) &&
        SSL_shutdown(ssl_of(tls)) < 0)
        ERR_clear_error();
}

static void tls_free(struct socket *socket) {
    struct tls *tls = socket->state;
    SSL_free(ssl_of(tls));

    free(tls);
}

static const struct transport TLS = {tls_decode, tls_encode, tls_end, tls_free};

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
    *tls = (struct tls){.ssl = ssl, .pages = pages, .on_failure = on_failure};
    BIO_set_data(bio, socket);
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
