/* A forked child gets none of the memory that is shared with the front, which goes on changing. It
 * gets a private copy of the listed bytes, at the same address. Any thread. */
#pragma once

#include "base/list.h"

/* All zero is one that is not listed. */
struct fork_copy {
    struct list link;
    const char *bytes; /* at the start of a page */
    size_t size;
    void *copy; /* during a fork */
};

void fork_copy_add(struct fork_copy *entry, const char *bytes, size_t size);
void fork_copy_remove(struct fork_copy *entry);

/* For pthread_atfork. */
void fork_copies_before_fork(void);
void fork_copies_in_parent(void);
void fork_copies_in_child(void);
