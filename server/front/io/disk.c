/* A job is a task of the executor, and then mail for the loop. */
#include "front/io/disk.h"

static void run(struct task *task) {
    struct disk_job *job = container_of(task, struct disk_job, task);
    job->work(job);
}

static void post_back(struct task *task) {
    struct disk_job *job = container_of(task, struct disk_job, task);
    loop_post(job->disk->loop, &job->back);
}

static void end(struct callback *callback) {
    struct disk_job *job = container_of(callback, struct disk_job, back);
    struct disk *disk = job->disk;
    job->done(job);
    disk->jobs--;
}

void disk_submit(struct disk *disk, struct disk_job *job) {
    job->disk = disk;
    job->task = (struct task){.run = run, .finish = post_back};
    callback_init(&job->back, end);
    disk->jobs++;
    executor_submit(disk->executor, &job->task);
}
