/* Log writers that share a thread. A full pipe plays the hanging disk. */
#include "base/clock.h"
#include "base/log_writer.h"
#include "suite.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

SUITE(.name = "log_writer");

static _Atomic uint64_t lost;
static _Atomic int loss_error;

static void note_loss(const char *name, uint64_t lost_in_all, int error) {
    (void)name;
    loss_error = error;
    lost = lost_in_all;
}

static int count_threads(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/task");
    REQUIRE(folder);
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static const char *content_of(int file) {
    static char text[64];
    memset(text, 0, sizeof text);
    CHECK(pread(file, text, sizeof text - 1, 0) >= 0);
    return text;
}

static char long_line[1 << 20];

/* Returns once the writer's thread is inside a write that cannot end before `release`. */
static struct log_writer *open_hanging(int ends[2]) {
    memset(long_line, 'a', sizeof long_line - 1);
    long_line[sizeof long_line - 1] = '\n';
    REQUIRE(pipe2(ends, O_CLOEXEC) == 0);
    fcntl(ends[0], F_SETPIPE_SZ, 4096);
    struct log_writer *writer = log_writer_open(ends[1], "pipe", note_loss, NULL);
    log_writer_write(writer, long_line, sizeof long_line);
    REQUIRE(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1) == 1);
    return writer;
}

static void release(struct log_writer *writer, const int ends[2]) {
    static char piece[4096];
    for (size_t left = sizeof long_line; left > 0;)
        left -= (size_t)read(ends[0], piece, sizeof piece);
    log_writer_wait(writer, 30000);
    log_writer_close(writer);
    close(ends[0]);
    close(ends[1]);
}

TEST(a_thousand_writers_have_one_thread_which_ends_with_the_last) {
    static struct log_writer *writers[1000];
    int files[] = {memfd_create("first", 0), memfd_create("rest", 0)};
    int before = count_threads();
    for (size_t i = 0; i < 1000; i++)
        writers[i] = log_writer_open(files[i > 0], "", note_loss, i ? writers[i - 1] : NULL);
    CHECK(count_threads() <= before + 1);
    log_writer_write(writers[0], "one\n", 4);
    log_writer_write(writers[0], "two\n", 4);
    for (size_t i = 0; i < 1000; i++) {
        log_writer_write(writers[i], "x\n", 2);
        if (i % 100 == 0)
            log_writer_close(writers[i]);
    }
    for (size_t i = 0; i < 1000; i++)
        if (i % 100 != 0)
            log_writer_close(writers[i]);
    CHECK_STRING(content_of(files[0]), "one\ntwo\nx\n");
    CHECK_INT(lseek(files[1], 0, SEEK_END), 2 * 999);
    while (count_threads() > before) /* /proc lags behind pthread_join */
        usleep(1000);
    close(files[0]);
    close(files[1]);
}

TEST(an_idle_writer_closes_while_its_sibling_hangs) {
    int ends[2], file = memfd_create("log", 0);
    struct log_writer *hanging = open_hanging(ends),
                      *idle = log_writer_open(file, "", note_loss, hanging),
                      *busy = log_writer_open(file, "", note_loss, hanging);
    log_writer_write(busy, "late\n", 5);
    CHECK(log_writer_is_idle(idle) && !log_writer_is_idle(busy) && !log_writer_is_idle(hanging));
    int64_t start_ms = clock_ms();
    log_writer_close(idle);
    CHECK(clock_ms() - start_ms < 1900);
    release(hanging, ends);
    CHECK(log_writer_flush(busy) && log_writer_is_idle(busy));
    CHECK_STRING(content_of(file), "late\n");
    log_writer_close(busy);
    close(file);
}

TEST(what_waits_is_bounded_and_a_hanging_disk_delays_only_one_flush) {
    int ends[2], sink = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct log_writer *hanging = open_hanging(ends), *writers[5];
    for (size_t i = 0; i < 5; i++) {
        writers[i] = log_writer_open(sink, "", note_loss, hanging);
        for (int line = 0; line < 5; line++)
            log_writer_write(writers[i], long_line, sizeof long_line);
        CHECK_INT(log_writer_dropped(writers[i]), i < 4 ? 1 : 5);
    }
    CHECK(!log_writer_flush(writers[0]));
    int64_t start_ms = clock_ms();
    CHECK(!log_writer_flush(writers[1]) && clock_ms() - start_ms < 1900);
    release(hanging, ends);
    for (size_t i = 0; i < 5; i++) {
        CHECK(log_writer_flush(writers[i]));
        log_writer_close(writers[i]);
    }
    close(sink);
}

TEST(a_failed_write_is_reported_without_a_flush) {
    int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    struct log_writer *writer = log_writer_open(full, "", note_loss, NULL);
    lost = 0;
    for (uint64_t count = 1; count <= 2; count++) {
        log_writer_write(writer, "line\n", 5);
        while (lost < count)
            usleep(1000);
        CHECK(lost == count && loss_error == ENOSPC);
    }
    CHECK_INT(log_writer_dropped(writer), 2);
    log_writer_close(writer);
    close(full);
}
