/* An AuthUserFile's users in memory, kept the same as the file. Nothing here locks. */
#pragma once

#include "users.h"

#include <sys/stat.h>

/* What the kernel changes with each change of a file. No program can set the ctime back. */
struct file_stamp {
    uint64_t device, inode, size;
    int64_t changed_s, changed_ns;
};

/* A look at the file, which a request takes before it waits for anything. */
struct file_look {
    long long time_ms; /* monotonic, as are the times below */
    bool has_stamp;
    struct file_stamp stamp;
};

/* Zero it, and set `path` and `key`. */
struct user_file {
    const char *path;
    const unsigned char *key; /* for users_parse */
    struct users users;
    uint64_t version; /* rises whenever `users` is dropped */
    struct file_stamp stamp;
    long long stamp_seen_ms; /* when that stamp was first seen */
    long long read_ms;       /* when the last read began */
};

/* One system call, which may block. Any thread. */
struct file_look user_file_look(const char *path);

/* Makes `users` at least as new as the look, and leaves it alone if the file's bytes are the same.
 * It may block. Returns 0 or an errno, such as EFBIG, EILSEQ for UTF-16, or EMEDIUMTYPE for what is
 * not a regular file; `users` is then dropped. */
int user_file_refresh(struct user_file *file, const struct file_look *look);
