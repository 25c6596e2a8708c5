/* Starts child processes, each in the way that its route names. */
#include <eagerd.h>

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void wait_for_a_signal(void) {
    alarm(20); /* so that a failed test leaves no process behind */
    for (;;)
        pause();
}

static int report_end(eg_request *req, pid_t child) {
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return eg_error(req, 500, "no child");
    return eg_textf(req, 200, "%s %d", WIFSIGNALED(status) ? "signal" : "exit",
                    WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

/* The signal is sent at once, maybe before the child has run at all. */
static int kill_child(eg_request *req) {
    long long number = 0;
    int error = eg_integer(req, "number", 1, 64, &number);
    if (error)
        return error;
    pid_t child = fork();
    if (child == 0) {
        sleep(2);
        _exit(0);
    }
    if (child > 0)
        kill(child, (int)number);
    return report_end(req, child);
}

static int exit_child(eg_request *req) {
    pid_t child = fork();
    if (child == 0) {
        eg_log(NULL, EG_LOG_NOTICE, "a line from the child");
        exit(7);
    }
    return report_end(req, child);
}

static void ignore(int number) {
    (void)number;
}

/* Writes its pid to the pipe once it is the process that stays. */
static _Noreturn void be_forked_child(const char *how, int pipe_end) {
    if (strcmp(how, "daemon") == 0 && daemon(1, 1) != 0)
        _exit(1);
    dprintf(pipe_end, "%d\n", getpid());
    wait_for_a_signal();
}

/* The same by cat, which stays until this process ends and closes its input. */
static void spawn_child(int pipe_end) {
    char *command[] = {"cat", NULL};
    int input[2];
    pid_t child;
    posix_spawn_file_actions_t actions;
    if (pipe2(input, O_CLOEXEC) != 0)
        return;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, pipe_end, STDOUT_FILENO);
    if (posix_spawnp(&child, "cat", &actions, NULL, command, environ) == 0)
        dprintf(input[1], "%d\n", child);
    close(input[0]);
    posix_spawn_file_actions_destroy(&actions);
}

/* Replies with the pid of a child that stays. The module's own part of that child is a descriptor
 * of /dev/zero, a handler for SIGUSR2, and SIGURG ignored. */
static int leave_child(eg_request *req) {
    const char *how = eg_path_param(req, "how");
    int ends[2], own = open("/dev/zero", O_RDONLY);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return eg_error(req, 500, "no pipe");
    signal(SIGUSR2, ignore);
    signal(SIGURG, SIG_IGN);
    if (strcmp(how, "spawn") == 0) {
        spawn_child(ends[1]);
    } else if (fork() == 0) {
        close(ends[0]);
        be_forked_child(how, ends[1]);
    }
    close(ends[1]);
    char pid[16] = "";
    ssize_t size = read(ends[0], pid, sizeof pid - 1);
    close(ends[0]);
    close(own);
    return size > 0 ? eg_text(req, 200, pid) : eg_error(req, 500, "no child");
}

static int send_large_file(eg_request *req) {
    return eg_send_file(req, 200, NULL, open(eg_query(req, "path"), O_RDONLY | O_CLOEXEC), 0, -1);
}

static int init(eg_mount *mount) {
    return eg_route(mount, "/kill", kill_child) || eg_route(mount, "/exit", exit_child) ||
           eg_route(mount, "/leave/{how}", leave_child) ||
           eg_route(mount, "/file", send_large_file);
}

EG_MODULE(parent, .init = init);
