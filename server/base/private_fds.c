/* A bitmap of the tracked descriptors, and a lock that keeps it accurate during a fork. */
#include "base/private_fds.h"

#include "base/must.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_DESCRIPTORS = 1 << 22, /* four times the kernel's usual ceiling; unused pages are free */
    WORD_BITS = 64,
};

static _Atomic uint64_t bitmap[MAX_DESCRIPTORS / WORD_BITS];
static _Atomic int end; /* one more than the highest descriptor ever added */

/* Only a fork takes the write lock. glibc prefers readers, so a loop waits only during a fork. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

/* The descriptors of private_fd_add_found. */
static struct found {
    int fd;
    dev_t device;
    ino_t inode;
} * found;
static size_t found_count;

static uint64_t bit_of(int fd) {
    return UINT64_C(1) << (unsigned)fd % WORD_BITS;
}

static bool is_private(int fd) {
    return fd >= 0 && fd < MAX_DESCRIPTORS && (bitmap[fd / WORD_BITS] & bit_of(fd));
}

void private_fds_begin(void) {
    pthread_rwlock_rdlock(&lock);
}

void private_fds_end(void) {
    int saved_errno = errno;
    pthread_rwlock_unlock(&lock);
    errno = saved_errno;
}

void private_fd_add(int fd) {
    if (fd < 0 || fd >= MAX_DESCRIPTORS)
        return;
    for (int known = end; known <= fd && !atomic_compare_exchange_weak(&end, &known, fd + 1);)
        continue;
    bitmap[fd / WORD_BITS] |= bit_of(fd);
}

void private_fd_add_found(int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return;
    found = must(realloc(found, (found_count + 1) * sizeof *found));
    found[found_count++] = (struct found){fd, status.st_dev, status.st_ino};
}

void private_fd_remove(int fd) {
    if (is_private(fd))
        bitmap[fd / WORD_BITS] &= ~bit_of(fd);
}

void private_fd_close(int fd) {
    if (!is_private(fd)) {
        close(fd);
        return;
    }
    private_fds_begin();
    private_fd_remove(fd);
    close(fd);
    private_fds_end();
}

void private_fds_before_fork(void) {
    pthread_rwlock_wrlock(&lock);
}

void private_fds_in_parent(void) {
    pthread_rwlock_unlock(&lock);
}

void private_fds_in_child(void) {
    /* Reset, not unlocked: the lock records its writer's thread id, which differs in the child. */
    lock = (pthread_rwlock_t)PTHREAD_RWLOCK_INITIALIZER;
    for (int fd = 0; fd < end; fd++) {
        if (is_private(fd))
            close(fd);
        private_fd_remove(fd);
    }
    for (struct stat status; found_count > 0; found_count--) {
        const struct found *last = &found[found_count - 1];
        if (fstat(last->fd, &status) == 0 && status.st_dev == last->device &&
            status.st_ino == last->inode)
            close(last->fd);
    }
}
