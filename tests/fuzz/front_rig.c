/* The linker replaces the clock, the disk threads and the access logs' files. */
#include "front_rig.h"

#include "base/clock.h"
#include "base/must.h"
#include "front/connection/connection.h"
#include "front/exchange/access_log.h"
#include "front/exchange/links.h"
#include "front/loops.h"
#include "front/opening.h"
#include "http/parser.h"

#include <poll.h>
#include <signal.h>

enum {
    DESCRIPTORS = 48,             /* so that a few downloads take all that they may */
    SEND_BUFFER_BYTES = 16 << 10, /* so that a short response fills a socket */
};

static struct {
    struct front front;
    struct front_loop loop;
    struct front_config setup;
    struct stepper stepper;
    uv_async_t wake_main;
    struct list disk_tasks;
    int64_t passed_ms;
} rig;

/* ---- What is replaced ---- */

int rigged_clock_gettime(clockid_t clock, struct timespec *now);
void hold_task(struct executor *executor, struct task *task) __asm__("__wrap_executor_submit");
void *open_no_file(int fd, const char *name) __asm__("__wrap_log_file_open");
void check_line(void *file, const char *line, size_t size) __asm__("__wrap_log_file_write");

int rigged_clock_gettime(clockid_t clock, struct timespec *now) {
    (void)clock;
    *now = clock_timespec(1000000 + rig.passed_ms);
    return 0;
}

void hold_task(struct executor *executor, struct task *task) {
    (void)executor;
    list_append(&rig.disk_tasks, &task->link);
}

void *open_no_file(int fd, const char *name) {
    (void)fd, (void)name;
    return &rig;
}

void check_line(void *file, const char *line, size_t size) {
    (void)file;
    REQUIRE(size > 0 && memchr(line, '\n', size) == line + size - 1);
}

/* ---- Any loop ---- */

/* libuv's timeout is 0 while it has handles to close, or watches that the kernel has yet to get. */
static bool before_poll(struct loop *loop) {
    struct stepper *stepper = container_of(loop->ops, struct stepper, ops);
    bool may_wait = stepper->real_ops->before_poll(loop);
    stepper->would_sleep = may_wait && list_empty(&loop->deferred) &&
                           uv_backend_timeout(&loop->uv) != 0 &&
                           poll(&(struct pollfd){uv_backend_fd(&loop->uv), POLLIN, 0}, 1, 0) == 0;
    return may_wait;
}

void stepper_attach(struct stepper *stepper, struct loop *loop) {
    *stepper = (struct stepper){.loop = loop, .ops = *loop->ops, .real_ops = loop->ops};
    stepper->ops.before_poll = before_poll;
    loop->ops = &stepper->ops;
    uv_timer_stop(&loop->sweep_timer);
}

bool stepper_turn(struct stepper *stepper) {
    uv_run(&stepper->loop->uv, UV_RUN_NOWAIT);
    return !stepper->would_sleep;
}

bool run_tasks(struct list *tasks) {
    bool any = !list_empty(tasks);
    while (!list_empty(tasks)) {
        struct task *task = task_of(list_remove(tasks->next));
        task->started_us = task->returned_us = rig.loop.loop.now_us;
        if (!task->begin || task->begin(task))
            task->run(task);
        task->state = TASK_COMPLETED;
        task->finish(task);
    }
    return any;
}

/* ---- The front ---- */

struct front_loop *front_rig_open(const struct config *config) {
    REQUIRE(config->logs.access_file_count <= 1);
    signal(SIGPIPE, SIG_IGN);
    parser_prepare();
    list_init(&rig.disk_tasks);
    rig.front = (struct front){.loops = &rig.loop, .loop_count = 1, .wake_main = &rig.wake_main};
    rig.setup = (struct front_config){.config = config,
                                      .serial = 1,
                                      .logs = must(access_logs_open(config, &(int){-1})),
                                      .descriptor_limit = DESCRIPTORS,
                                      .descriptor_budget = DESCRIPTORS};
    REQUIRE(front_loop_init(&rig.loop, &rig.front, 0) == 0);
    REQUIRE(uv_async_init(&rig.loop.loop.uv, &rig.wake_main, NULL) == 0);
    front_loop_set_config(&rig.loop, &rig.setup);
    stepper_attach(&rig.stepper, &rig.loop.loop);
    return &rig.loop;
}

union channel_files front_rig_switch(unsigned generation, size_t lane_count) {
    union channel_files own, other;
    REQUIRE(channel_create(&own, &other, board_bytes(lane_count)) == 0);
    link_start(must(link_new(&rig.loop, generation, 1, own)));
    links_switch(&rig.loop, generation);
    return other;
}

int front_rig_connect(void) {
    union address peer = address_of_local_client();
    int ends[2], size = SEND_BUFFER_BYTES;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    REQUIRE(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &size, sizeof size) == 0);
    REQUIRE(connection_start(&rig.loop, ends[1], &peer, false, rig.loop.setup->serial, &OPENING));
    return ends[0];
}

bool front_rig_turn(void) {
    return stepper_turn(&rig.stepper);
}

bool front_rig_run_disk(void) {
    return run_tasks(&rig.disk_tasks);
}

void front_rig_pass_time(int64_t ms) {
    struct loop *loop = &rig.loop.loop;
    rig.passed_ms += ms;
    loop->now_us += ms * 1000;
    loop->ops->sweep(loop, loop_now_ms(loop));
}

void front_rig_require_empty(void) {
    const struct front *front = &rig.front;
    REQUIRE(front->open_connections == 0 && rig.loop.load == 0 && rig.loop.disk.jobs == 0);
    REQUIRE(list_empty(&rig.loop.waiting) && list_empty(&rig.loop.holders));
    REQUIRE(front->buffered_bytes == 0 && front->spooled_bytes == 0);
    REQUIRE(front->downloads == 0 && front->extra_downloads == 0 && front->spooled_uploads == 0);
    REQUIRE(front->granted_bytes == 0 && front->ungranted_bytes == 0);
}
