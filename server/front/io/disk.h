/* Runs work that may wait for a disk on another thread, and brings the result back to its loop. */
#pragma once

#include "executor/executor.h"
#include "loop/loop.h"

/* One loop's way to the threads, which all loops share. */
struct disk {
    struct loop *loop;
    struct executor *executor;
    _Atomic int64_t jobs; /* that have yet to come back; any thread may read it */
};

struct disk_job {
    /* Set these first. `work` is skipped if no thread can be had. */
    void (*work)(struct disk_job *job);
    void (*done)(struct disk_job *job); /* on the loop; it may free the job */

    struct disk *disk;
    struct task task;
    struct callback back;
};

void disk_submit(struct disk *disk, struct disk_job *job);
