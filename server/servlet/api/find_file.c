/* eg_find_file. A small file is answered from the cache, after a check that its path still names
 * the version that was copied. Bytes enter the cache only through a confined open. */
#include "servlet/api/send_file.h"
#include "servlet/files/open_below.h"
#include "servlet/files/recheck.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_NOTE_BYTES = 1024
};

/* The data of a cache entry. */
struct file_copy {
    struct file_version version;
    struct recheck_hints hints; /* the only part that changes */
    max_align_t note[];         /* then the file's bytes, and a NUL */
};

struct lookup {
    struct eg_request *request;
    struct cache *cache; /* NULL if the path has no key */
    struct rooted_path name;
    size_t key_size;
    struct key {
        eg_describe describe;
        size_t note_size, root_size;
        char joined[PATH_MAX];
    } key;
};

static struct cache_key key_of(const struct lookup *lookup) {
    return (struct cache_key){&lookup->key, lookup->key_size};
}

static void use_copy(struct source_file *source, struct cache_entry *entry, size_t note_size) {
    const struct file_copy *copy = entry->data;
    source->copy = entry;
    source->version = copy->version;
    source->bytes = (const char *)copy->note + note_size;
    source->found = (eg_file){.size = (long long)copy->version.size, .note = copy->note};
}

/* If this fails, the file is sent from its descriptor. */
static void add_copy(const struct lookup *lookup, struct source_file *source) {
    size_t size = (size_t)source->version.size, note_size = lookup->key.note_size,
           total = sizeof(struct file_copy) + note_size + size + 1;
    struct cache_entry *entry =
        cache_reserve(lookup->cache, key_of(lookup), total, CACHE_EVICT_IDLE);
    if (!entry)
        return;
    struct file_copy *copy = malloc(total);
    char *bytes = copy ? (char *)copy->note + note_size : NULL;
    if (copy && version_await_writes(source->fd) &&
        pread(source->fd, bytes, size + 1, 0) == (ssize_t)size) {
        copy->version = source->version;
        copy->hints = NO_RECHECK_HINTS;
        memcpy(copy->note, source->found.note, note_size);
        bytes[size] = '\0';
        cache_publish(lookup->cache, entry, copy, total);
        use_copy(source, entry, note_size);
        return;
    }
    free(copy);
    cache_drop(lookup->cache, entry);
}

static int describe_anew(const struct lookup *lookup, struct source_file *source,
                         const struct statx *status) {
    void *note = arena_zalloc(&lookup->request->arena, lookup->key.note_size);
    if (!note)
        return EG_ENOMEM;
    source->version = version_of(status);
    source->found = (eg_file){.size = (long long)status->stx_size, .note = note};
    /* Before the note is made, since that may depend on the time and on the file's bytes. */
    bool is_wanted = lookup->cache && status->stx_size <= LARGE_BODY_BYTES &&
                     version_is_reliable(source->fd, &source->version);
    if (lookup->key.describe)
        lookup->key.describe(source->fd, status, note);
    if (is_wanted)
        add_copy(lookup, source);
    return 0;
}

static int find(struct lookup *lookup, struct source_file *source) {
    struct cache_entry *entry = cache_find(lookup->cache, key_of(lookup));
    struct file_copy *copy = entry ? entry->data : NULL;
    if (copy && recheck_file(&copy->version, &copy->hints, lookup->name.joined,
                             lookup->key.root_size + 1, lookup->request->task.submitted_us)) {
        use_copy(source, entry, lookup->key.note_size);
        return 0;
    }

    struct statx status;
    int fd = open_regular_below(&lookup->name, &status), cause = errno;
    source->fd = fd < 0 ? -1 : fd;
    if (copy && fd >= 0 && version_matches(&copy->version, &status)) {
        use_copy(source, entry, lookup->key.note_size);
        return 0;
    }
    cache_drop(lookup->cache, entry);
    errno = cause;
    return fd < 0 ? fd : describe_anew(lookup, source, &status);
}

int eg_find_file(eg_request *req, const char *root, const char *path, eg_describe describe,
                 size_t note_size, const eg_file **file) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    if (!root || !*root || !path || !file || note_size > MAX_NOTE_BYTES)
        return request_misused(req, EG_EINVAL,
                               "eg_find_file needs a root, a path, and a note of 1 KiB at most");
    struct source_file *source = source_file_new(req, -1);
    if (!source)
        return EG_ENOMEM;

    struct lookup lookup; /* not zeroed, since it is large */
    lookup.request = req;
    lookup.name = (struct rooted_path){.root = root, .path = path};
    lookup.key.describe = describe;
    lookup.key.note_size = note_size;
    lookup.key.root_size = strlen(root);
    lookup.key_size = offsetof(struct key, joined) +
                      rooted_path_join(&lookup.name, lookup.key.joined, sizeof lookup.key.joined);
    lookup.cache = lookup.name.joined ? req->site->file_cache : NULL;

    int error = find(&lookup, source);
    if (!error)
        *file = &source->found;
    return error;
}
