/* Makes a file's ETag and Last-Modified, and evaluates the conditional headers in the RFC's
 * order. */
#include "conditions.h"

#include <locale.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <zlib.h>

enum {
    MAX_CHECKSUMMED_BYTES = 16 << 20,
    /* 1 January 1990. Nix and OSTree date all files in 1970, zip tools in 1980, and npm in 1985. */
    FIRST_REAL_TIME = 631152000,
    CACHED_FILES = 8191, /* a prime, which spreads the inodes of any file system */
    PIECE_BYTES = 16 << 10,
    SETTLED_SECONDS = 2, /* sooner, a second change could get the same coarse ctime */
};

/* ---- Checksums ---- */

/* Cached by inode and ctime. The kernel sets the ctime at every change, and no program can set it
 * back. */
struct entry {
    dev_t device;
    uint64_t inode;
    struct statx_timestamp changed;
    uint32_t checksum;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the cache */
static struct entry cache[CACHED_FILES];

static dev_t device_of(const struct statx *file) {
    return makedev(file->stx_dev_major, file->stx_dev_minor);
}

static bool describes(const struct entry *entry, const struct statx *file) {
    return entry->device == device_of(file) && entry->inode == file->stx_ino &&
           entry->changed.tv_sec == file->stx_ctime.tv_sec &&
           entry->changed.tv_nsec == file->stx_ctime.tv_nsec;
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

/* `file` is the status of `fd`. False if it cannot be read. Any thread. */
static bool checksum_of(int fd, const struct statx *file, uint32_t *checksum) {
    struct entry *slot = &cache[file->stx_ino % CACHED_FILES];
    pthread_mutex_lock(&lock);
    struct entry known = *slot;
    pthread_mutex_unlock(&lock);
    if (describes(&known, file)) {
        *checksum = known.checksum;
        return true;
    }
    bool is_settled = file->stx_ctime.tv_sec + SETTLED_SECONDS <= time(NULL);
    if (!compute(fd, (off_t)file->stx_size, checksum))
        return false;
    if (is_settled) {
        pthread_mutex_lock(&lock);
        *slot = (struct entry){device_of(file), file->stx_ino, file->stx_ctime, *checksum};
        pthread_mutex_unlock(&lock);
    }
    return true;
}

/* ---- Validators and conditions ---- */

static const char DATE_FORMAT[] = "%a, %d %b %Y %H:%M:%S GMT";

/* Another module may have set the process's locale. This one is built in, and needs no freeing. */
static locale_t c_locale(void) {
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

/* An mtime with a fraction of a second comes from a write, so it tells versions apart. A whole
 * second was set by a tool, which may give every release the same time. The tag then includes a
 * checksum, on which all servers with that file agree; or for a large file, the inode and ctime. */
static void make_tag(char *tag, size_t capacity, int fd, const struct statx *file) {
    unsigned long long size = file->stx_size, seconds = (unsigned long long)file->stx_mtime.tv_sec;
    uint32_t checksum;
    if (file->stx_mtime.tv_nsec != 0)
        snprintf(tag, capacity, "\"%llx-%llx.%x\"", size, seconds, file->stx_mtime.tv_nsec);
    else if (size <= MAX_CHECKSUMMED_BYTES && checksum_of(fd, file, &checksum))
        snprintf(tag, capacity, "\"%llx-%llx-%x\"", size, seconds, checksum);
    else
        snprintf(tag, capacity, "\"%llx-%llx-%llx.%x\"", size, (unsigned long long)file->stx_ino,
                 (unsigned long long)file->stx_ctime.tv_sec, file->stx_ctime.tv_nsec);
}

/* Omits a placeholder date, from which browsers would conclude that the file is fresh for years. */
static void set_date(struct version *version, time_t modified) {
    struct tm parts;
    version->modified = modified;
    if (modified >= FIRST_REAL_TIME && gmtime_r(&modified, &parts))
        strftime_l(version->date, sizeof version->date, DATE_FORMAT, &parts, c_locale());
}

static void describe_version(int fd, const struct statx *file, void *note) {
    struct version *version = note;
    make_tag(version->tag, sizeof version->tag, fd, file);
    set_date(version, file->stx_mtime.tv_sec);
    version->modified_ns = file->stx_mtime.tv_nsec;
}

int find_versioned(eg_request *req, const char *root, const char *path, const eg_file **file) {
    return eg_find_file(req, root, path, describe_version, sizeof(struct version), file);
}

struct version version_of(const eg_file *file) {
    struct version version = *(const struct version *)file->note;
    time_t now = time(NULL);
    version.settled = version.modified < now;
    if (version.modified > now)
        set_date(&version, now);
    return version;
}

/* False if the header is to be ignored: it is absent, repeated or not a date, or the file has no
 * date to compare it with. */
static bool read_date(eg_request *req, const char *name, const struct version *version,
                      time_t *date) {
    static const char *const formats[] = {DATE_FORMAT, "%A, %d-%b-%y %H:%M:%S GMT",
                                          "%a %b %e %H:%M:%S %Y"};
    const char *text =
        !version->date[0] || eg_header_at(req, name, 1) ? NULL : eg_header(req, name);
    for (size_t i = 0; text && i < sizeof formats / sizeof *formats; i++) {
        struct tm parts = {0};
        const char *end = strptime_l(text, formats[i], &parts, c_locale());
        if (end && !*end) {
            *date = timegm(&parts);
            return true;
        }
    }
    return false;
}

/* A tag may hold a comma, so the list is read from quote to quote. */
static bool list_has_tag(const char *at, const char *tag, bool weak_too) {
    for (;;) {
        at += strspn(at, ", \t");
        bool weak = strncmp(at, "W/", 2) == 0;
        at += weak ? 2 : 0;
        const char *end = *at == '"' ? strchr(at + 1, '"') : NULL;
        if (!end)
            return false;
        if ((weak_too || !weak) && strncmp(at, tag, strlen(tag)) == 0)
            return true;
        at = end + 1;
    }
}

static bool matches(eg_request *req, const char *name, const char *tag, bool weak_too) {
    const char *list;
    for (size_t i = 0; (list = eg_header_at(req, name, i)); i++)
        if (strcmp(list, "*") == 0 || list_has_tag(list, tag, weak_too))
            return true;
    return false;
}

/* RFC 9110, 13.2.2: a header with a tag overrides the matching header with a date. */
int check_preconditions(eg_request *req, const struct version *version) {
    time_t date;
    if (eg_header(req, "If-Match")
            ? !matches(req, "If-Match", version->tag, false)
            : read_date(req, "If-Unmodified-Since", version, &date) && version->modified > date)
        return 412;
    if (eg_header(req, "If-None-Match")
            ? matches(req, "If-None-Match", version->tag, true)
            : read_date(req, "If-Modified-Since", version, &date) && version->modified <= date)
        return 304;
    return 0;
}

bool may_send_range(eg_request *req, const struct version *version) {
    const char *validator = eg_header(req, "If-Range");
    time_t date;
    return !validator || strcmp(validator, version->tag) == 0 ||
           (version->settled && read_date(req, "If-Range", version, &date) &&
            date == version->modified);
}
