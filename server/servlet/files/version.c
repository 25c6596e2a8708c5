/* A version is what statx shows. These checks cover the ways in which bytes could change while that
 * stays the same. */
#include "servlet/files/version.h"

#include "base/clock.h"
#include "base/list.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    SETTLED_MS = 1000, /* far more than a tick of the kernel's clock for files */

    ZFS_MAGIC = 0x2fc12fc1,
};

bool file_status(int fd, struct statx *status) {
    return statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, status) == 0;
}

struct file_version version_of(const struct statx *status) {
    return (struct file_version){.device = makedev(status->stx_dev_major, status->stx_dev_minor),
                                 .inode = status->stx_ino,
                                 .size = status->stx_size,
                                 .changed_s = status->stx_ctime.tv_sec,
                                 .changed_ns = status->stx_ctime.tv_nsec,
                                 .mode = status->stx_mode,
                                 .owner = status->stx_uid,
                                 .group = status->stx_gid};
}

bool version_matches(const struct file_version *version, const struct statx *status) {
    struct file_version now = version_of(status);
    return memcmp(version, &now, sizeof now) == 0;
}

/* ---- Before a file is cached ---- */

/* Two changes within one tick get the same ctime. A filesystem without fractions has ticks of a
 * second. */
bool version_is_settled(const struct file_version *version) {
    int64_t now_ms = clock_date_ms(),
            fraction_ms = version->changed_ns ? version->changed_ns / 1000000 : 1000;
    return version->changed_s >= 0 && version->changed_s <= now_ms / 1000 &&
           version->changed_s * 1000 + fraction_ms + SETTLED_MS <= now_ms;
}

static uint32_t filesystem_of(int fd) {
    struct statfs filesystem;
    return fstatfs(fd, &filesystem) == 0 ? (uint32_t)filesystem.f_type : 0;
}

/* NFS and FUSE answer statx from a cache, the files of /proc and mapped files of tmpfs change with
 * no ctime, and an image such as SquashFS has whatever ctime its builder chose. */
static bool keeps_ctime(uint32_t filesystem) {
    static const uint32_t local[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, ZFS_MAGIC,       OVERLAYFS_SUPER_MAGIC};
    for (size_t i = 0; i < array_length(local); i++)
        if (filesystem == local[i])
            return true;
    return false;
}

bool version_is_reliable(int fd, const struct file_version *version) {
    /* Remembered, since fstatfs asks a network filesystem's server each time. Any thread. */
    static _Atomic uint64_t unreliable_devices[31];
    _Atomic uint64_t *slot =
        &unreliable_devices[version->device % array_length(unreliable_devices)];
    if (*slot == version->device || !version_is_settled(version))
        return false;
    if (keeps_ctime(filesystem_of(fd)))
        return true;
    *slot = version->device;
    return false;
}

bool version_await_writes(int fd) {
    /* A write sets the ctime before it copies its bytes, however long that takes. It holds the
     * inode's lock meanwhile, which SEEK_DATA needs too. This one fails, and so leaves the offset
     * alone. */
    lseek(fd, LLONG_MAX, SEEK_DATA);

    /* A store to a shared mapping sets the ctime only if its page is clean. fdatasync also flushes
     * the disk's cache, but nothing else reaches the pages of these two filesystems. */
    uint32_t filesystem = filesystem_of(fd);
    if (filesystem == OVERLAYFS_SUPER_MAGIC || filesystem == ZFS_MAGIC)
        return fdatasync(fd) == 0;
    return sync_file_range(fd, 0, 0,
                           SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
                               SYNC_FILE_RANGE_WAIT_AFTER) == 0;
}
