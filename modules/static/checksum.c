/* Caches checksums by inode and ctime. The kernel sets the ctime at every change, and no program
 * can set it back. */
#include "checksum.h"

#include <pthread.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

enum {
    CACHED_FILES = 8191, /* a prime, which spreads the inodes of any file system */
    PIECE_BYTES = 16 << 10,
    SETTLED_SECONDS = 2, /* sooner, a second change could get the same coarse ctime */
};

struct entry {
    dev_t device;
    ino_t inode;
    struct timespec changed;
    uint32_t checksum;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the cache */
static struct entry cache[CACHED_FILES];

static bool describes(const struct entry *entry, const struct stat *file) {
    return entry->device == file->st_dev && entry->inode == file->st_ino &&
           entry->changed.tv_sec == file->st_ctim.tv_sec &&
           entry->changed.tv_nsec == file->st_ctim.tv_nsec;
}

static bool compute(int fd, off_t size, uint32_t *checksum) {
    unsigned char piece[PIECE_BYTES];
    *checksum = 0;
    for (off_t done = 0; done < size;) {
        ssize_t count = pread(fd, piece, sizeof piece, done);
        if (count <= 0)
            return false;
        *checksum = (uint32_t)crc32(*checksum, piece, (uInt)count);
        done += count;
    }
    return true;
}

bool checksum_of(int fd, const struct stat *file, uint32_t *checksum) {
    struct entry *slot = &cache[file->st_ino % CACHED_FILES];
    pthread_mutex_lock(&lock);
    struct entry known = *slot;
    pthread_mutex_unlock(&lock);
    if (describes(&known, file)) {
        *checksum = known.checksum;
        return true;
    }
    bool is_settled = file->st_ctime + SETTLED_SECONDS <= time(NULL);
    if (!compute(fd, file->st_size, checksum))
        return false;
    if (is_settled) {
        pthread_mutex_lock(&lock);
        *slot = (struct entry){file->st_dev, file->st_ino, file->st_ctim, *checksum};
        pthread_mutex_unlock(&lock);
    }
    return true;
}
