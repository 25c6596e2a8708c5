/* Finds each thread's registers in the way that disturbs it least. A signal would cut a sleep
 * short, and even ptrace makes a recv with a timeout fail, so a blocked thread is never stopped. */
#include "trace/tracer.h"

#include "base/buffer.h"
#include "ipc/job.h"
#include "trace/symbols.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

json_t *registers_to_json(const struct registers *registers) {
    json_t *numbers = json_pack("[I, I]", (json_int_t)registers->pc, (json_int_t)registers->known);
    for (size_t i = 0; i < MAX_REGISTERS; i++)
        json_array_append_new(numbers, json_integer((json_int_t)registers->values[i]));
    return numbers;
}

static struct registers registers_from_json(const json_t *numbers) {
    struct registers registers = {.pc = (uint64_t)json_integer_value(json_array_get(numbers, 0)),
                                  .known =
                                      (uint32_t)json_integer_value(json_array_get(numbers, 1))};
    for (size_t i = 0; i < MAX_REGISTERS; i++)
        registers.values[i] = (uint64_t)json_integer_value(json_array_get(numbers, i + 2));
    return registers;
}

/* The file is "running", or a call's number and arguments followed by sp and pc. */
static bool is_blocked(pid_t pid, pid_t tid, struct registers *registers) {
    char path[64];
    struct buffer content = {0};
    uint64_t sp = 0, pc = 0;
    snprintf(path, sizeof path, "/proc/%d/task/%d/syscall", pid, tid);
    buffer_read_file(&content, path, 512);
    for (char *at = content.data; at && (at = strstr(at, " 0x"));) {
        sp = pc;
        pc = strtoull(at, &at, 16);
    }
    buffer_free(&content);
    registers_from_stack(registers, sp, pc);
    return sp != 0;
}

/* A thread inside a long write shows as running, and a stop would cut the write short. */
static bool blocks_soon(pid_t pid, pid_t tid, struct registers *registers) {
    static int pauses_left = 400; /* shared by all threads */
    for (int looks = 0; !is_blocked(pid, tid, registers); looks++) {
        if (looks == 40 || pauses_left-- <= 0)
            return false;
        usleep(200);
    }
    return true;
}

static const char *unwind_running(struct target *target, pid_t tid, struct stack *stack) {
    struct registers registers;
    int status;
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0)
        return errno == ESRCH ? "the thread has ended"
                              : "the thread is running, and ptrace is forbidden or in use";
    if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0 || waitpid(tid, &status, __WALL) != tid ||
        !WIFSTOPPED(status))
        return "the thread has ended";
    if (registers_from_tracee(&registers, tid))
        target_unwind(target, registers, stack);
    /* If a signal stopped it first, that signal is still to be delivered. */
    long pending = status >> 16 == 0 ? WSTOPSIG(status) : 0;
    ptrace(PTRACE_DETACH, tid, NULL, pending);
    return NULL;
}

static const char *unwind_live(struct target *target, pid_t tid, struct stack *stack) {
    struct registers before, after;
    for (int tries = 0; blocks_soon(target->pid, tid, &before); tries++) {
        target_unwind(target, before, stack);
        /* If the thread has moved on, what was read may mix two stacks. */
        if (tries == 10 || (is_blocked(target->pid, tid, &after) && after.pc == before.pc &&
                            registers_sp(&after) == registers_sp(&before)))
            return NULL;
    }
    return unwind_running(target, tid, stack);
}

/* Threads that hang mostly hang alike, and naming the frames is the slow part. */
static json_t *describe_once(struct target *target, const struct stack *stack, json_t *known) {
    char key[MAX_FRAMES * 32] = "";
    for (size_t i = 0, size = 0; i < stack->count; i++)
        size += (size_t)snprintf(key + size, sizeof key - size, "%llx*%x ",
                                 (unsigned long long)stack->frames[i].pc, stack->frames[i].repeats);
    if (!json_object_get(known, key))
        json_object_set_new(known, key, stack_describe(target, stack));
    return json_object_get(known, key);
}

static json_t *trace_thread(struct target *target, const json_t *thread, json_t *known) {
    struct stack stack = {0};
    const json_t *registers = json_object_get(thread, "registers");
    const char *problem = NULL;
    if (registers)
        target_unwind(target, registers_from_json(registers), &stack);
    else
        problem = unwind_live(target, (pid_t)json_integer_at(thread, "tid"), &stack);
    if (!problem && stack.count == 0)
        problem = "it is overwritten, or the processor is of an unknown kind";
    return problem ? json_pack("{s:s}", "problem", problem)
                   : json_pack("{s:O}", "frames", describe_once(target, &stack, known));
}

void tracer_main(void) {
    json_t *job = helper_read_job();
    json_t *results = json_array(), *known = json_object(), *thread;
    struct target target;
    const char *problem = target_open(&target, (pid_t)json_integer_at(job, "pid"));
    size_t index;
    json_array_foreach (json_object_get(job, "threads"), index, thread) {
        json_array_append_new(results, problem ? json_pack("{s:s}", "problem", problem)
                                               : trace_thread(&target, thread, known));
    }
    helper_answer(json_pack("{s:o}", "threads", results));
}
