/* The copies are made before the fork, since the parent may reuse the bytes as soon as it is over.
 */
#include "base/fork_copies.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list entries = {&entries, &entries};

static struct fork_copy *entry_at(struct list *link) {
    return container_of(link, struct fork_copy, link);
}

void fork_copy_add(struct fork_copy *entry, const char *bytes, size_t size) {
    *entry = (struct fork_copy){.bytes = bytes, .size = size};
    pthread_mutex_lock(&lock);
    list_append(&entries, &entry->link);
    pthread_mutex_unlock(&lock);
}

void fork_copy_remove(struct fork_copy *entry) {
    if (!entry->bytes)
        return;
    pthread_mutex_lock(&lock);
    list_remove(&entry->link);
    pthread_mutex_unlock(&lock);
    entry->bytes = NULL;
}

void fork_copies_before_fork(void) {
    pthread_mutex_lock(&lock);
    list_each (link, &entries) {
        struct fork_copy *entry = entry_at(link);
        entry->copy =
            mmap(NULL, entry->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (entry->copy != MAP_FAILED)
            memcpy(entry->copy, entry->bytes, entry->size);
    }
}

void fork_copies_in_parent(void) {
    list_each (link, &entries) {
        if (entry_at(link)->copy != MAP_FAILED)
            munmap(entry_at(link)->copy, entry_at(link)->size);
    }
    pthread_mutex_unlock(&lock);
}

void fork_copies_in_child(void) {
    while (!list_empty(&entries)) {
        struct fork_copy *entry = entry_at(list_remove_first(&entries));
        if (entry->copy != MAP_FAILED)
            mremap(entry->copy, entry->size, entry->size, MREMAP_MAYMOVE | MREMAP_FIXED,
                   entry->bytes);
    }
    pthread_mutex_unlock(&lock);
}
