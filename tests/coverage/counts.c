/* Linked into each program and library of `make coverage`. gcov writes its counts in exit, which a
 * watcher or a crashed generation never reaches. So here they live in a file that every process
 * maps, and are turned into gcov's own files once the tests are over. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef COUNTS_FOLDER
#define COUNTS_FOLDER "counts" /* run.sh gives the absolute path */
#endif

/* From counts.ld. The id is the same in a snapshot's copy of a module, as its path is not. */
extern char counts_begin[], counts_end[];
extern const uint32_t counts_build_id[];

void dump_counts(void) __asm__("__gcov_dump");

/* Or each process that does exit would add the counts of all. */
void skip_dump_at_exit(void) __asm__("__wrap___gcov_exit");
void skip_dump_at_exit(void) {
}

static bool map_counts(bool may_create) {
    char path[PATH_MAX];
    size_t size = (uintptr_t)counts_end - (uintptr_t)counts_begin;
    snprintf(path, sizeof path, "%s/%08" PRIx32 "%08" PRIx32, COUNTS_FOLDER, counts_build_id[0],
             counts_build_id[1]);
    int fd = open(path, O_RDWR | O_CLOEXEC | (may_create ? O_CREAT : 0), 0666);
    if (fd < 0)
        return false;
    bool is_mapped = (!may_create || ftruncate(fd, (off_t)size) == 0) &&
                     mmap(counts_begin, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
                          0) != MAP_FAILED;
    close(fd);
    return is_mapped;
}

/* It runs after gcov's own constructors, which have a priority. */
__attribute__((constructor)) static void share_counts(void) {
    bool is_dumping = getenv("EAGERD_DUMP_COUNTS") != NULL;
    bool is_mapped = map_counts(is_dumping);
    if (!is_dumping)
        return;
    dump_counts();
    _exit(is_mapped ? EXIT_SUCCESS : EXIT_FAILURE);
}
