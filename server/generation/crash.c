/* The signal handler for crashes, and the hooks on exit. The handler takes no lock and allocates
 * nothing. It keeps to the list in signal-safety(7), except for uv_async_send, which libuv declares
 * safe, and for vsnprintf and inet_ntop, which in glibc use only the stack for strings and
 * integers. */
#include "generation/crash.h"

#include "base/clock.h"
#include "dispatch/dispatch.h"
#include "ipc/protocol.h"
#include "os/forks.h"
#include "servlet/jobs/job_task.h"
#include "servlet/request/request_log.h"

#include <dlfcn.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAIN_THREAD_GRACE_MS = 1000, /* past the drain, in case the main thread is stuck too */
    OVERFLOW_DISTANCE = 65536,
};

static const int FAULTS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGSYS};

static int supervisor_socket;
static int64_t drain_limit_ms;
static pid_t own_pid;
static uv_async_t *_Atomic main_wakeup;
static struct crashed_work *_Atomic crashed_list;
static _Atomic int faults, reported;

static _Atomic bool finished, exit_allowed;

static void describe(struct fault *fault, const ucontext_t *context) {
    const struct eg_request *request = current_request;
    struct text tags = TEXT_IN(fault->context), line = TEXT_IN(fault->request);
    struct text module = TEXT_IN(fault->module), executor = TEXT_IN(fault->executor);
    registers_from_context(&fault->registers, context);
    uint64_t sp = registers_sp(&fault->registers);
    fault->overflow = fault->signal == SIGSEGV && !fault->sender &&
                      fault->address + OVERFLOW_DISTANCE - sp < 2 * (uint64_t)OVERFLOW_DISTANCE;
    fault->tid = gettid();
    memcpy(fault->thread, this_thread.name, sizeof fault->thread);
    if (current_module)
        text_string(&module, current_module->config->name);
    if (current_task) {
        const struct eg_job *job = current_task->job;
        job_task_add_context(current_task, &tags);
        text_string(&executor, executor_name(job->site->executors[job->executor]));
    }
    if (current_task || !request)
        return;
    if (request->executor)
        text_string(&executor, executor_name(request->executor));
    request_add_context(request, &tags);
    text_string(&line, request->method);
    text_string(&line, " ");
    text_string(&line, request->target);
}

static void wait_for_stacks_and_drain(void) {
    int64_t begun_ms = clock_ms();
    struct pollfd supervisor = {.fd = supervisor_socket, .events = POLLIN};
    for (int answers = 0;;) {
        int64_t waited_ms = clock_ms() - begun_ms;
        bool traced = answers >= faults || supervisor.fd < 0 || waited_ms > TRACE_TIMEOUT_MS;
        bool overdue = waited_ms > drain_limit_ms + MAIN_THREAD_GRACE_MS;
        if (traced && (finished || overdue))
            return;
        if (poll(&supervisor, 1, 5) <= 0)
            continue;
        if (recv(supervisor.fd, &(char){0}, 1, MSG_DONTWAIT) == 1)
            answers++;
        else
            supervisor.fd = -1;
    }
}

/* Returns only on the thread that crashed first, when the process is to end. */
static void park(struct fault *fault, const ucontext_t *context) {
    bool first = faults++ == 0;
    describe(fault, context);
    handle_drop_pin();
    dispatch_blame_this_thread();
    send(supervisor_socket, fault, sizeof *fault, MSG_NOSIGNAL);

    struct crashed_work crashed_work = {
        .task = current_task, .request = current_request, .next = crashed_list};
    while ((crashed_work.task || crashed_work.request) &&
           !atomic_compare_exchange_weak(&crashed_list, &crashed_work.next, &crashed_work))
        continue;
    reported++;
    uv_async_t *wakeup = main_wakeup;
    if (wakeup && fault->tid != own_pid)
        uv_async_send(wakeup);
    else
        finished = true;
    if (!first)
        for (;;)
            pause();
    wait_for_stacks_and_drain();
}

static void on_fault(int number, siginfo_t *info, void *context) {
    struct fault fault = {.signal = number};
    if (info->si_code > 0)
        fault.address = (uintptr_t)info->si_addr;
    else if (info->si_pid != own_pid)
        fault.sender = info->si_pid;
    if (getpid() == own_pid) /* and not in a child of vfork or clone, which keeps this handler */
        park(&fault, context);

    sigset_t this_one;
    sigemptyset(&this_one);
    sigaddset(&this_one, number);
    signal(number, SIG_DFL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &this_one, NULL);
}

static void on_exit_called(int status, void *argument) {
    (void)argument;
    if (exit_allowed || getpid() != own_pid)
        return;
    struct fault fault = {.exit_status = status};
    ucontext_t context;
    getcontext(&context);
    park(&fault, &context);
    _exit(status);
}

/* Modules' calls of exit bind to this definition, so that no destructor runs while handlers do.
 * on_exit catches the calls from inside the C library, such as that of err. */
EG_API void exit(int status) {
    on_exit_called(status, NULL);
    void (*own_exit)(int) = dlsym(RTLD_NEXT, "exit");
    own_exit(status);
    __builtin_unreachable();
}

void crash_catch_exit(void) {
    for (int i = 0; i < 32; i++) /* each thread that calls exit uses up one registration */
        on_exit(on_exit_called, NULL);
}

void crash_allow_exit(void) {
    exit_allowed = true;
}

void crash_watch(int socket, int64_t drain_ms) {
    supervisor_socket = socket;
    drain_limit_ms = drain_ms;
    own_pid = getpid();
    strcpy(this_thread.name, "main");
    thread_add_signal_stack();
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < array_length(FAULTS); i++) {
        sigaction(FAULTS[i], &action, NULL);
        forks_claim_signal(FAULTS[i]);
    }
    crash_catch_exit();
}

void crash_set_wakeup(uv_async_t *wakeup) {
    main_wakeup = wakeup;
}

bool crash_has_work_to_abandon(void) {
    for (int waited_ms = 0; reported < faults && waited_ms < MAIN_THREAD_GRACE_MS; waited_ms++)
        usleep(1000);
    return crashed_list != NULL;
}

bool crash_has_happened(void) {
    return faults > 0;
}

/* Only the main thread removes entries, and none is added twice, so there is no ABA problem. */
struct crashed_work *crash_take_work(void) {
    struct crashed_work *top = crashed_list;
    while (top && !atomic_compare_exchange_weak(&crashed_list, &top, top->next))
        continue;
    return top;
}

void crash_finish(void) {
    finished = true;
    for (;;)
        pause();
}
