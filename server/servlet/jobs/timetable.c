/* Implements eg_repeat and the timetable's file. An entry is a time of the monotonic clock (0 for
 * never), then a key with its NUL. Entries are only ever appended, and the first with a key counts,
 * so adding one needs no lock. */
#include "servlet/jobs/timetable.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>

enum {
    RETRY_MS = 1000,      /* at most, after a run that was dropped */
    MAX_REPEATING = 1000, /* each searches the file for its entry, and each tick looks at all */
};

static const long long MAX_PERIOD_MS = 8760LL * 3600000;

int eg_repeat(eg_job *job, long long period_ms) {
    if (!job)
        return EG_EINVAL;
    if (!mount_is_opening(job->mount))
        return EG_ESTATE;
    if (period_ms < 1 || period_ms > MAX_PERIOD_MS) {
        diag_add(job->site->diag, job->mount->pos,
                 "module \"%s\" cannot repeat %s every %lld ms: a period is from 1 ms to a year",
                 job->mount->module->descriptor->name, job->label, period_ms);
        return EG_EINVAL;
    }
    if (job->period_ms == 0 && ++job->site->jobs->repeating > MAX_REPEATING) {
        diag_add(job->site->diag, job->mount->pos,
                 "module \"%s\" cannot repeat %s: more than %d jobs would repeat",
                 job->mount->module->descriptor->name, job->label, MAX_REPEATING);
        return EG_EINVAL;
    }
    job->period_ms = period_ms;
    return 0;
}

int timetable_create(void) {
    return memfd_create("eagerd-timetable", MFD_CLOEXEC);
}

/* The offset of the entry with that key, or -1. */
static off_t find_entry(int fd, const char *key) {
    struct stat file;
    char *entries = fstat(fd, &file) == 0 ? calloc(1, (size_t)file.st_size + 1) : NULL;
    off_t size = entries ? pread(fd, entries, (size_t)file.st_size, 0) : 0, found = -1;
    for (off_t at = sizeof(int64_t); found < 0 && at < size;
         at += (off_t)(strlen(entries + at) + 1 + sizeof(int64_t)))
        if (strcmp(entries + at, key) == 0)
            found = at - (off_t)sizeof(int64_t);
    free(entries);
    return found;
}

static bool find_or_add_entry(struct eg_job *job) {
    int fd = job->site->timetable;
    char *key =
        must(arena_format(&job->site->jobs->arena, "%s %u %s", job->mount->module->descriptor->name,
                          job->same_label_count, job->label));
    struct iovec entry[] = {{&(int64_t){0}, sizeof(int64_t)}, {key, strlen(key) + 1}};
    job->entry = find_entry(fd, key);
    if (job->entry < 0 && pwritev2(fd, entry, array_length(entry), 0, RWF_APPEND) > 0)
        job->entry = find_entry(fd, key);
    if (job->entry < 0 && log_is_due(&job->next_log_ms))
        log_core(LEVEL_ERROR, "cannot schedule %s: %s", job->label, strerror(errno));
    return job->entry >= 0;
}

static bool set_lock(const struct eg_job *job, short type) {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = job->entry, .l_len = 1};
    return fcntl(job->site->timetable, F_SETLK, &range) == 0;
}

void timetable_note_start(const struct eg_job *job) {
    int64_t now_ms = clock_ms();
    if (pwrite(job->site->timetable, &now_ms, sizeof now_ms, job->entry) < 0)
        log_core(LEVEL_ERROR, "cannot note the start of %s: %s", job->label, strerror(errno));
}

void timetable_release(struct eg_job *job) {
    set_lock(job, F_UNLCK);
    job->is_under_way = false;
}

bool timetable_claim(struct eg_job *job, int64_t now_ms) {
    if (job->entry < 0 && !find_or_add_entry(job)) {
        job->next_look_ms = now_ms + RETRY_MS;
        return false;
    }
    if (job->is_under_way || !set_lock(job, F_WRLCK)) {
        job->next_look_ms = now_ms + tick_period_ms(job->period_ms);
        return false;
    }
    int64_t started_ms;
    if (pread(job->site->timetable, &started_ms, sizeof started_ms, job->entry) > 0 &&
        started_ms != 0 && now_ms < started_ms + job->period_ms) {
        set_lock(job, F_UNLCK);
        job->next_look_ms = started_ms + job->period_ms;
        return false;
    }
    job->is_under_way = true;
    job->next_look_ms = now_ms + earlier(job->period_ms, RETRY_MS);
    return true;
}
