/* Decides when an AuthUserFile must be read again, and reads it.
 *
 * Two changes within one tick of the file system's clock can have the same stamp. So a stamp is
 * trusted only after a read that began a whole tick after the stamp was first seen. Until then each
 * request compares the bytes. This needs no agreement between our clock and the file system's. */
#include "user_file.h"

#include "../common/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    UTF16_PROBE_BYTES = 4, /* a byte order mark and one letter */
    MAX_FILE_BYTES = 16 << 20,
    PIECE_BYTES = 16 << 10,
    FINE_TICK_MS = 50,     /* well above the kernel's longest, which is 10 */
    COARSE_TICK_MS = 2050, /* of a file system that keeps no fractions of a second */
    TRUST_MS = 1000,       /* a write through mmap, or the end of a slow one, changes no stamp */
};

/* ---- Stamps ---- */

/* By statx, since it can make a network file system ask its server, as an open would. */
struct file_look user_file_look(const char *path) {
    struct file_look look = {.time_ms = clock_ms(CLOCK_MONOTONIC)};
    struct statx status;
    look.has_stamp = statx(AT_FDCWD, path, AT_STATX_FORCE_SYNC,
                           STATX_INO | STATX_SIZE | STATX_CTIME, &status) == 0;
    if (look.has_stamp)
        look.stamp =
            (struct file_stamp){makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino,
                                status.stx_size, status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec};
    return look;
}

static struct file_stamp stamp_of(const struct stat *status) {
    return (struct file_stamp){status->st_dev, status->st_ino, (uint64_t)status->st_size,
                               status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
}

static bool has_stamp(const struct user_file *file, const struct file_stamp *stamp) {
    return file->users.text && memcmp(&file->stamp, stamp, sizeof *stamp) == 0;
}

static bool is_current(const struct user_file *file, const struct file_look *look) {
    if (file->users.text && file->read_ms > look->time_ms)
        return true; /* another request has read it meanwhile */
    long long tick_ms = file->stamp.changed_ns ? FINE_TICK_MS : COARSE_TICK_MS;
    return look->has_stamp && has_stamp(file, &look->stamp) &&
           file->read_ms - file->stamp_seen_ms > tick_ms &&
           look->time_ms - file->read_ms < TRUST_MS;
}

/* ---- Reading ---- */

static void drop_users(struct user_file *file) {
    users_free(&file->users);
    file->version++;
}

static bool has_same_bytes(const struct users *users, int fd, size_t size) {
    char piece[PIECE_BYTES];
    if (!users->text || users->size != size)
        return false;
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, piece, sizeof piece, (off_t)done);
        if (count <= 0 || (size_t)count > size - done ||
            memcmp(piece, users->text + done, (size_t)count) != 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

/* A file that grows meanwhile gets another stamp, so the next request reads the rest. */
static int load_users(struct user_file *file, int fd, size_t size) {
    drop_users(file);
    char *text = malloc(size + 1);
    if (!text)
        return ENOMEM;
    size_t done = 0;
    ssize_t count = 0;
    while (done < size && (count = read(fd, text + done, size - done)) > 0)
        done += (size_t)count;
    if (count < 0 || memchr(text, '\0', MIN(done, UTF16_PROBE_BYTES))) {
        int error = count < 0 ? errno : EILSEQ;
        free(text);
        return error;
    }
    text[done] = '\0';
    return users_parse(&file->users, text, done, file->key) ? 0 : ENOMEM;
}

static int read_open_file(struct user_file *file, int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return EMEDIUMTYPE;
    if (status.st_size > MAX_FILE_BYTES)
        return EFBIG;
    struct file_stamp stamp = stamp_of(&status);
    if (!has_stamp(file, &stamp)) {
        file->stamp = stamp;
        file->stamp_seen_ms = clock_ms(CLOCK_MONOTONIC);
    }
    return has_same_bytes(&file->users, fd, stamp.size) ? 0 : load_users(file, fd, stamp.size);
}

int user_file_refresh(struct user_file *file, const struct file_look *look) {
    if (is_current(file, look))
        return 0;

    file->read_ms = clock_ms(CLOCK_MONOTONIC);
    /* The file may have changed since the start, and opening a FIFO would hold the thread. */
    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    int error = fd < 0 ? errno : read_open_file(file, fd);
    if (fd >= 0)
        close(fd);
    if (error)
        drop_users(file);
    return error;
}
