/* The TLS state of one connection. It writes to the socket itself, but the caller does the reading
 * and passes the bytes in, so the loop can keep reading while a worker owns the connection. Only
 * the connection's current owner may use it, except for the buffer of ciphertext. */
#pragma once

#include "base/buffer.h"
#include "tls/contexts.h"

#include <sys/uio.h>

enum {
    TLS_RECORD_BYTES = 16384
};

struct tls_connection {
    struct buffer ciphertext; /* ciphertext not yet decrypted; only the loop may touch it */

    SSL *ssl;
    int fd;
    struct tls_choice choice;
    const char *unread; /* what OpenSSL has yet to read, during tls_decrypt */
    size_t unread_size;
    size_t retry_size;   /* of a write to repeat, which must not grow; or 0 */
    bool is_ready;       /* the handshake is over */
    bool is_full;        /* the socket has not taken the last write */
    bool wants_room;     /* decryption must write, and waits for the socket */
    bool has_ended;      /* the client has sent close_notify */
    const char *failure; /* or NULL */
};

/* NULL when memory runs out. */
struct tls_connection *tls_connection_new(const struct tls_contexts *contexts, int fd,
                                          struct host_key host_key);
void tls_connection_free(struct tls_connection *link);

/* Decrypts the buffered ciphertext and then the `fresh` bytes into `plain`, and returns the size.
 * `plain` needs room for both, and for two more records. */
size_t tls_decrypt(struct tls_connection *link, const char *fresh, size_t size, char *plain,
                   size_t room);

/* Like writev. The next call must begin with the bytes that this call did not send. */
ssize_t tls_send(struct tls_connection *link, const struct iovec pieces[2]);

/* Sends close_notify, if the socket takes it. */
void tls_shutdown(struct tls_connection *link);

bool tls_has_chosen_http2(const struct tls_connection *link);
