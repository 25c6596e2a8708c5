/* A task that closes one descriptor. */
#include "executor/close_later.h"

#include "base/private_fds.h"

#include <stdlib.h>

struct closing {
    struct task task;
    int fd;
};

static void run(struct task *task) {
    private_fd_close(container_of(task, struct closing, task)->fd);
}

static void finish(struct task *task) {
    if (task->state != TASK_COMPLETED)
        run(task);
    free(container_of(task, struct closing, task));
}

void close_later(struct executor *executor, int fd) {
    if (fd < 0)
        return;
    struct closing *closing = malloc(sizeof *closing);
    if (!closing) {
        private_fd_close(fd);
        return;
    }
    *closing = (struct closing){{.run = run, .finish = finish}, fd};
    executor_submit(executor, &closing->task);
}
