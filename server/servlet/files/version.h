/* Tells whether a file still has the bytes that were once read from it. Any thread; all may
 * block. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

/* The kernel sets the ctime at every change of the content or the permissions, and no program can
 * set it back. The struct has no padding, so it can be part of a key. */
struct file_version {
    uint64_t device, inode, size;
    int64_t changed_s;
    uint32_t changed_ns, mode, owner, group;
};

/* statx of an open file. False with errno. */
bool file_status(int fd, struct statx *status);

struct file_version version_of(const struct statx *status);
bool version_matches(const struct file_version *version, const struct statx *status);

/* Whether a change from now on gets another ctime, on a filesystem that keeps one. */
bool version_is_settled(const struct file_version *version);
/* Whether any later change is sure to give the open file another version. */
bool version_is_reliable(int fd, const struct file_version *version);
/* Call it before reading bytes that will stand for a reliable version. False if they cannot. */
bool version_await_writes(int fd);
