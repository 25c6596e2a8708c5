/* Unwinds with libdw, which gets the registers and the memory from callbacks here, and so never
 * attaches to a process itself. */
#include "trace/unwind.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_STEPS = 1000000,
    MAX_FRAME_BYTES = 128 << 10,
};

static pid_t traced_pid; /* find_elf has no argument for it */

struct libdw libdw;

/* Returns NULL, or why not. */
static const char *libdw_open(void) {
    void *library = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return "libdw.so.1 is missing; on Debian, install libdw1";
    bool whole = true;
#define LIBDW_FIND(name) whole &= (libdw.name = dlsym(library, #name)) != NULL;
    LIBDW_FUNCTIONS(LIBDW_FIND)
    return whole ? NULL : "libdw.so.1 is older than 0.188";
}

/* Opens a file through the traced process's descriptors. That works even if the file was deleted or
 * replaced, or lies in a folder that the process's user may not enter. */
static int open_as_target_does(const char *name) {
    char pattern[64], target[PATH_MAX];
    glob_t links;
    int fd = -1;
    snprintf(pattern, sizeof pattern, "/proc/%d/{exe,fd/?,fd/??,fd/???}", traced_pid);
    bool found = glob(pattern, GLOB_BRACE, NULL, &links) == 0;
    for (size_t i = 0; found && fd < 0 && i < links.gl_pathc; i++) {
        ssize_t size = readlink(links.gl_pathv[i], target, sizeof target);
        if (size == (ssize_t)strlen(name) && memcmp(target, name, (size_t)size) == 0)
            fd = open(links.gl_pathv[i], O_RDONLY | O_CLOEXEC);
    }
    globfree(&links);
    return fd;
}

static int find_elf(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                    char **file_name, Elf **elf) {
    int fd = name[0] == '/' && access(name, R_OK) != 0 ? open_as_target_does(name) : -1;
    if (fd < 0)
        return libdw.dwfl_linux_proc_find_elf(module, data, name, base, file_name, elf);
    *file_name = strdup(name);
    return fd;
}

/* Lines come from the files themselves. Looking elsewhere is slow, and may ask debuginfod. */
static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                             const char *file, const char *link, GElf_Word crc, char **found) {
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)crc;
    *found = NULL;
    return -1;
}

static pid_t next_thread(Dwfl *dwfl, void *target, void **thread) {
    (void)dwfl, (void)target, (void)thread;
    return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t tid, void *target, void **thread) {
    (void)dwfl, (void)tid;
    *thread = target;
    return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *argument) {
    (void)dwfl;
    struct target *target = argument;
    uint64_t offset = address % MEMORY_PAGE_BYTES, page = address - offset;
    if (page == 0 || offset > MEMORY_PAGE_BYTES - sizeof *word)
        return false;
    if (page != target->page_address &&
        pread(target->memory_fd, target->page, MEMORY_PAGE_BYTES, (off_t)page) != MEMORY_PAGE_BYTES)
        return false;
    target->page_address = page;
    memcpy(word, target->page + offset, sizeof *word);
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *argument) {
    const struct registers *registers = &((struct target *)argument)->registers;
    for (int i = 0; i < MAX_REGISTERS; i++)
        if (registers->known >> i & 1)
            libdw.dwfl_thread_state_registers(thread, i, 1, &registers->values[i]);
    /* The rule for a stub of the PLT computes its frame from pc, by that number. */
    if (registers_pc_number() >= 0)
        libdw.dwfl_thread_state_registers(thread, registers_pc_number(), 1, &registers->pc);
    libdw.dwfl_thread_state_register_pc(thread, registers->pc);
    return true;
}

const char *target_open(struct target *target, pid_t pid) {
    static const Dwfl_Callbacks files = {.find_elf = find_elf, .find_debuginfo = find_no_debuginfo};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
                                                  .get_thread = get_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/mem", pid);
    *target = (struct target){.pid = pid, .memory_fd = open(path, O_RDONLY | O_CLOEXEC)};
    traced_pid = pid;
    if (target->memory_fd < 0)
        return errno == EACCES || errno == EPERM
                   ? "tracing is forbidden here (see kernel.yama.ptrace_scope, and any seccomp or "
                     "AppArmor profile)"
                   : "the process has gone";
    const char *problem = libdw_open();
    if (problem)
        return problem;
    target->dwfl = libdw.dwfl_begin(&files);
    if (!target->dwfl || libdw.dwfl_linux_proc_report(target->dwfl, pid) != 0 ||
        libdw.dwfl_report_end(target->dwfl, NULL, NULL) != 0 ||
        !libdw.dwfl_attach_state(target->dwfl, NULL, pid, &threads, target))
        return "the process's map of its memory cannot be read";
    return NULL;
}

struct walk {
    struct target *target;
    struct stack *stack;
    unsigned steps;
    bool skips_first, stopped;
    uint64_t last_sp;
};

static int on_frame(Dwfl_Frame *state, void *argument) {
    struct walk *walk = argument;
    struct stack *stack = walk->stack;
    Dwarf_Addr pc;
    bool running;
    if (!libdw.dwfl_frame_pc(state, &pc, &running))
        return DWARF_CB_ABORT;
    pc -= !running;
    if (walk->skips_first) {
        walk->skips_first = false;
        return DWARF_CB_OK;
    }
    bool repeated = stack->count > 0 && stack->frames[stack->count - 1].pc == pc;
    walk->stopped = ++walk->steps > MAX_STEPS || (!repeated && stack->count == MAX_FRAMES) ||
                    !libdw.dwfl_addrmodule(walk->target->dwfl, pc);
    if (walk->stopped)
        return DWARF_CB_ABORT;
    if (repeated)
        stack->frames[stack->count - 1].repeats++;
    else
        stack->frames[stack->count++] = (struct frame){pc, 1};
    libdw.dwfl_frame_reg(state, (unsigned)registers_sp_number(), &walk->last_sp);
    return DWARF_CB_OK;
}

static bool is_in_libc(const struct target *target, uint64_t pc) {
    Dwfl_Module *module = libdw.dwfl_addrmodule(target->dwfl, pc);
    return strstr(libdw.dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
                  "/libc.so") != NULL;
}

/* Two frames of the C library start every thread. On the main one, _start comes before them. */
static bool reaches_start(const struct target *target, const struct stack *stack) {
    size_t count = stack->count, own = 0;
    if (count > 0 && !is_in_libc(target, stack->frames[count - 1].pc))
        count--;
    while (own < count && is_in_libc(target, stack->frames[own].pc))
        own++;
    return own + 2 < count && is_in_libc(target, stack->frames[count - 1].pc) &&
           is_in_libc(target, stack->frames[count - 2].pc);
}

/* Goes on from the walk's last frame with the target's registers. The new frames are kept only if
 * they reach the start of the thread, or MAX_FRAMES. */
static bool resume(struct target *target, struct walk walk) {
    struct stack candidate = *walk.stack, *stack = walk.stack;
    walk.stack = &candidate;
    walk.skips_first = true;
    libdw.dwfl_getthread_frames(target->dwfl, target->pid, on_frame, &walk);
    candidate.whole = reaches_start(target, &candidate);
    if (candidate.whole || candidate.count == MAX_FRAMES)
        *stack = candidate;
    return candidate.whole || candidate.count == MAX_FRAMES;
}

/* Whether `address` can be the return address of a call to `function`. A function's locals hold
 * stale return addresses too, mostly of calls that it made itself. */
static bool may_return_from(struct target *target, uint64_t address, uint64_t function,
                            bool must_be_direct) {
    Dwfl_Module *module = libdw.dwfl_addrmodule(target->dwfl, address);
    unsigned char code[8];
    GElf_Off offset;
    GElf_Sym symbol;
    if (!module ||
        pread(target->memory_fd, code, sizeof code, (off_t)(address - sizeof code)) != sizeof code)
        return false;
    uint64_t called = registers_direct_call(code, address);
    if (must_be_direct || called == 0 || called == function)
        return called == function || !must_be_direct;
    /* A call through the PLT, which has no symbols, leads out of its own file. */
    return module != libdw.dwfl_addrmodule(target->dwfl, function) &&
           !libdw.dwfl_module_addrinfo(module, called, &offset, &symbol, NULL, NULL, NULL);
}

/* For a thread that was not stopped, the frame pointer is unknown, and some code needs it to
 * unwind. It is deduced from the function's prologue if that is simple, or else searched for on the
 * stack. */
static void resume_without_frame_pointer(struct target *target, const struct walk *walk) {
    uint64_t pc = walk->stack->frames[walk->stack->count - 1].pc, sp = walk->last_sp;
    GElf_Off offset = 0;
    GElf_Sym symbol;
    unsigned char code[64];
    Dwarf_Word word;
    registers_from_stack(&target->registers, sp, pc);
    if (libdw.dwfl_module_addrinfo(libdw.dwfl_addrmodule(target->dwfl, pc), pc, &offset, &symbol,
                                   NULL, NULL, NULL) &&
        pread(target->memory_fd, code, sizeof code, (off_t)(pc - offset)) == sizeof code &&
        registers_deduce_frame(&target->registers, code, sizeof code) && resume(target, *walk))
        return;
    /* A stale return address of an indirect call looks right too, so direct calls go first. */
    for (int pass = 0; pass < 2; pass++) {
        for (uint64_t frame = sp;
             frame < sp + MAX_FRAME_BYTES && read_word(NULL, frame + 8, &word, target);
             frame += 8) {
            registers_set_frame(&target->registers, frame);
            if (may_return_from(target, word, pc - offset, pass == 0) && resume(target, *walk))
                return;
        }
    }
}

void target_unwind(struct target *target, struct registers registers, struct stack *stack) {
    struct walk walk = {.target = target, .stack = stack};
    Dwarf_Word top;
    stack->count = 0;
    target->page_address = 0;
    if (!libdw.dwfl_addrmodule(target->dwfl, registers.pc) &&
        read_word(NULL, registers_sp(&registers), &top, target))
        registers_undo_call(&registers, top);
    target->registers = registers;
    libdw.dwfl_getthread_frames(target->dwfl, target->pid, on_frame, &walk);
    stack->whole = reaches_start(target, stack);

    bool only_sp = registers.known == 1U << registers_sp_number();
    if (only_sp && !stack->whole && !walk.stopped && stack->count > 0)
        resume_without_frame_pointer(target, &walk);
}
