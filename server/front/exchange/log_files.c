/* The files of one filesystem share a thread, since they stall together. A pipe or a terminal has
 * its own. */
#include "front/exchange/log_files.h"

#include "base/list.h"
#include "base/log.h"
#include "base/must.h"
#include "base/private_fds.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

struct log_file {
    struct list link;
    struct log_writer *writer;
    struct stat status;
    int fd, references;
    char name[];
};

static struct list files = {&files, &files};
static uint64_t dropped_by_closed;

static struct log_file *file_of(struct list *link) {
    return container_of(link, struct log_file, link);
}

struct log_file *log_file_open(int fd, const char *name) {
    struct stat status;
    struct log_writer *sibling = NULL;
    if (fstat(fd, &status) != 0)
        return NULL;
    list_each (link, &files) {
        struct log_file *file = file_of(link);
        if (file->status.st_dev != status.st_dev)
            continue;
        if (file->status.st_ino == status.st_ino && strcmp(file->name, name) == 0) {
            file->references++;
            return file;
        }
        if (S_ISREG(status.st_mode) && S_ISREG(file->status.st_mode))
            sibling = file->writer;
    }

    struct log_file *file = must(malloc(sizeof *file + strlen(name) + 1));
    *file =
        (struct log_file){.status = status, .fd = fcntl(fd, F_DUPFD_CLOEXEC, 0), .references = 1};
    memcpy(file->name, name, strlen(name) + 1);
    private_fd_add(file->fd);
    if (file->fd >= 0 &&
        (file->writer = log_writer_open(file->fd, file->name, log_lost_lines, sibling))) {
        list_append(&files, &file->link);
        return file;
    }
    int error = errno;
    if (file->fd >= 0)
        private_fd_close(file->fd);
    free(file);
    errno = error;
    return NULL;
}

void log_file_replace(struct log_file *file, int fd) {
    if (dup3(fd, file->fd, O_CLOEXEC) >= 0)
        fstat(fd, &file->status);
}

void log_file_release(struct log_file *file) {
    file->references--;
}

void log_file_write(struct log_file *file, const char *line, size_t size) {
    log_writer_write(file->writer, line, size);
}

void log_files_tidy(void) {
    list_each (link, &files) {
        struct log_file *file = file_of(link);
        if (file->references > 0 || !log_writer_is_idle(file->writer))
            continue;
        dropped_by_closed += log_writer_dropped(file->writer);
        log_writer_close(file->writer);
        private_fd_close(file->fd);
        free(file_of(list_remove(link)));
    }
}

void log_files_flush(void) {
    list_each (link, &files) {
        log_writer_flush(file_of(link)->writer);
    }
}

uint64_t log_files_dropped(void) {
    uint64_t dropped = dropped_by_closed;
    list_each (link, &files) {
        dropped += log_writer_dropped(file_of(link)->writer);
    }
    return dropped;
}
