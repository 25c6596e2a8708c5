/* Accepts connections on one loop. Only that loop may call these, unless a comment says
 * otherwise. */
#pragma once

#include "base/address.h"
#include "loop/loop.h"

#include <sys/types.h>

struct listeners {
    size_t count, closing;
    int64_t backlog;
    unsigned serial; /* its owner's number for it */
    struct listener {
        uv_poll_t poll;
        struct listeners *set;
        struct acceptor *acceptor;
        int fd;
        ino_t inode; /* the same in each copy of a socket */
        bool is_secure;
    } each[];
};

struct acceptor {
    /* Set these first. */
    struct loop *loop;
    /* `is_last_chance` is for a listener that is about to close for good. */
    bool (*has_room)(struct acceptor *acceptor, bool is_last_chance);
    void (*on_full)(struct acceptor *acceptor); /* a client waits, and there is no room */
    /* Takes `fd`, unless memory runs out. */
    bool (*on_accept)(struct acceptor *acceptor, int fd, const union address *peer,
                      const struct listener *listener);

    struct listeners *listeners; /* or NULL */
    _Atomic bool is_paused;      /* any thread */
    _Atomic int64_t next_log_ms;
};

/* Any thread. A new set has only descriptors of -1. */
struct listeners *listeners_new(size_t count, int64_t backlog, unsigned serial);
/* Takes `fd`. */
void listeners_set(struct listeners *listeners, size_t index, int fd, bool is_secure);
/* For a set that no acceptor has had. Does nothing for NULL. */
void listeners_free(struct listeners *listeners);

/* Closes the acceptor's listeners. First it takes in the clients that wait at those which `kept`
 * lacks, since they count as connected and would be reset. `kept` may be NULL. */
void acceptor_close(struct acceptor *acceptor, const struct listeners *kept);
/* Takes the set. The acceptor must have none. */
void acceptor_listen(struct acceptor *acceptor, struct listeners *listeners);
/* Tries again after a pause. */
void acceptor_resume(struct acceptor *acceptor);
