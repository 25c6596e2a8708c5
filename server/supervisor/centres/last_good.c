/* Reads and writes the cache's files. A file is replaced by a rename after fsync, so a power cut
 * leaves the old or the new one. That can take seconds, so a thread does it. */
#include "supervisor/centres/last_good.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/must.h"
#include "ipc/centre_message.h"
#include "os/open_in.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

enum {
    FORMAT = 1,
    MAX_FILE_BYTES = 2 << 20,
    RETRY_MS = 1000,
};

struct file_name {
    char text[80];
};

static struct file_name file_of(const char *name, const char *ending) {
    struct file_name file;
    snprintf(file.text, sizeof file.text, "centre-%s%s", name, ending);
    return file;
}

/* Returns 0 or -errno. `*cached` stays NULL for a file that is not JSON. */
static int load(int folder, const char *name, json_t **cached) {
    struct buffer content = {0};
    int fd =
        open_in(folder, file_of(name, "").text, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    int error = buffer_read(&content, fd, MAX_FILE_BYTES);
    if (!error)
        *cached = json_loadb(content.data, content.size, 0, NULL);
    close(fd);
    buffer_free(&content);
    return error;
}

/* Why this release cannot use what `load` has found. NULL if it can, or if there is no file. */
static const char *problem_with(json_t *cached, int error) {
    if (error)
        return error == -ENOENT ? NULL : strerror(-error);
    if (json_integer_at(cached, "format") > FORMAT)
        return "its format is a later release's";
    bool is_whole = json_integer_at(cached, "format") == FORMAT && centre_message_has_value(cached);
    return is_whole ? NULL : "it is damaged";
}

json_t *last_good_load(struct last_good_cache *cache, const char *name, const char *key) {
    json_t *cached = NULL, *wanted = json_text(key);
    int error = load(cache->folder, name, &cached);
    const char *problem = problem_with(cached, error);
    if (cached && !problem && !json_equal(json_object_get(cached, "key"), wanted))
        problem = "it is of another key";
    json_decref(wanted);
    if (!problem)
        return cached;
    log_core(LEVEL_WARN, "centre %s: the value kept in RuntimeDir is left out: %s", name, problem);
    json_decref(cached);
    return NULL;
}

/* Renames a file that this release cannot read, since another release or a person may want it. This
 * and the next two functions return 0 or -errno. */
static int set_aside_if_unread(int folder, const char *name) {
    json_t *cached = NULL;
    int error = load(folder, name, &cached);
    const char *problem = problem_with(cached, error);
    json_decref(cached);
    if (error == -ENOMEM || error == -EMFILE || error == -ENFILE) /* no fault of the file's */
        return error;
    if (!problem)
        return 0;
    char ending[32];
    snprintf(ending, sizeof ending, ".unread-%" PRId64, clock_date_ms());
    struct file_name aside = file_of(name, ending);
    if (renameat(folder, file_of(name, "").text, folder, aside.text) != 0)
        return -errno;
    log_core(LEVEL_WARN, "centre %s: the kept file that could not be read is now RuntimeDir/%s",
             name, aside.text);
    return 0;
}

static int write_temporary(int folder, const char *temporary, const char *text) {
    unlinkat(folder, temporary, 0);
    int fd = open_in(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return -errno;
    int error = write_all(fd, text, strlen(text), NULL);
    if (!error && (write(fd, "\n", 1) != 1 || fsync(fd) != 0))
        error = -errno;
    close(fd);
    return error;
}

static int replace(int folder, const char *name, const char *text) {
    struct file_name file = file_of(name, ""), temporary = file_of(name, ".new");
    int error = text ? write_temporary(folder, temporary.text, text) : 0;
    if (!error)
        error = set_aside_if_unread(folder, name);
    if (!error && !text && unlinkat(folder, file.text, 0) != 0 && errno != ENOENT)
        error = -errno;
    if (!error && text && renameat(folder, temporary.text, folder, file.text) != 0)
        error = -errno;
    if (error)
        unlinkat(folder, temporary.text, 0);
    return error;
}

/* The entries that fail stay in the batch. */
static void write_batch(struct last_good_cache *cache) {
    const char *name;
    json_t *text;
    void *next;
    json_object_foreach_safe(cache->batch, next, name, text) {
        int error = replace(cache->folder, name, json_string_value(text));
        if (!error)
            json_object_del(cache->batch, name);
        else if (!cache->is_failing)
            log_core(LEVEL_ERROR,
                     "centre %s: the value is in force, but cannot be kept in RuntimeDir: %s", name,
                     strerror(-error));
    }
    cache->is_failing = json_object_size(cache->batch) > 0;
    fsync(cache->folder);
}

static void *run(void *argument) {
    struct last_good_cache *cache = argument;
    on_out_of_memory.waits = true; /* as on the main thread; Jansson would end in an abort */
    write_batch(cache);
    cache->is_done = true;
    return NULL;
}

void last_good_store(struct last_good_cache *cache, const char *name, const char *key,
                     json_t *centre_message, int64_t time_ms) {
    json_t *cached =
        json_pack("{s:i, s:o, s:I, s:s, s:s}", "format", FORMAT, "key", json_text(key), "time_ms",
                  (json_int_t)time_ms, "version", json_text_at(centre_message, "version"), "value",
                  json_text_at(centre_message, "value"));
    char *text = must(json_dumps(cached, JSON_INDENT(1)));
    cache->waiting = cache->waiting ? cache->waiting : json_object();
    json_object_set_new(cache->waiting, name,
                        centre_message_has_value(centre_message) ? json_text(text) : json_null());
    free(text);
    json_decref(cached);
    last_good_review(cache);
}

static void await_batch(struct last_good_cache *cache) {
    if (!cache->batch)
        return;
    pthread_join(cache->thread, NULL);
    if (cache->is_failing) {
        cache->waiting = cache->waiting ? cache->waiting : json_object();
        json_object_update_missing(cache->waiting, cache->batch);
        cache->retry_at_ms = clock_ms() + RETRY_MS;
    }
    json_decref(cache->batch);
    cache->batch = NULL;
}

void last_good_review(struct last_good_cache *cache) {
    if (cache->batch && cache->is_done)
        await_batch(cache);
    if (cache->batch || !cache->waiting || clock_ms() < cache->retry_at_ms)
        return;
    cache->batch = cache->waiting;
    cache->is_done = false;
    if (pthread_create(&cache->thread, NULL, run, cache) == 0)
        cache->waiting = NULL;
    else
        cache->batch = NULL; /* until the next review */
}

void last_good_flush(struct last_good_cache *cache) {
    await_batch(cache);
    cache->batch = cache->waiting;
    if (cache->batch)
        write_batch(cache);
    json_decref(cache->batch);
    cache->batch = cache->waiting = NULL;
}
