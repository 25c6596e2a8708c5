/* One TLS connection. It writes to its socket, but is given what has been read from it, so that a
 * loop can go on reading while another thread owns the connection. All but `sealed` is the owner's.
 */
#pragma once

#include "base/buffer.h"
#include "tls/contexts.h"

#include <sys/uio.h>

enum {
    TLS_RECORD_BYTES = 16384
};

struct tls_link {
    struct buffer sealed; /* read, and not yet opened; the loop's */

    SSL *ssl;
    int fd;
    struct tls_choice choice;
    const char *unread; /* during tls_open */
    size_t unread_size;
    size_t retry_size;   /* of a write that must be repeated, and with no more bytes; or 0 */
    bool is_ready;       /* the handshake is over */
    bool is_full;        /* the socket has not taken the last write */
    bool wants_room;     /* to go on opening */
    bool has_ended;      /* by the client's close_notify */
    const char *failure; /* or NULL */
};

/* NULL when memory runs out. */
struct tls_link *tls_link_new(const struct tls_contexts *contexts, int fd, struct host_key host_key);
void tls_link_free(struct tls_link *link);

/* Opens `sealed` and then the fresh bytes, and returns how much it has put into `plain`. That needs
 * room for both, and for two records more. */
size_t tls_open(struct tls_link *link, const char *fresh, size_t size, char *plain, size_t room);

/* Like writev. The next call must begin with the bytes that this one has left. */
ssize_t tls_send(struct tls_link *link, const struct iovec pieces[2]);

/* Sends close_notify, if the socket takes it. */
void tls_end(struct tls_link *link);

bool tls_has_chosen_http2(const struct tls_link *link);
