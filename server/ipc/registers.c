/* Reads registers and decodes prologues, for x86-64 and AArch64. */
#include "ipc/registers.h"

#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#if defined(__x86_64__)

enum {
    FRAME = 6,
    SP = 7,
    PC = 16,
    RESTART_UNLESS_HANDLED = 514, /* the kernel's ERESTARTNOHAND */
};

void registers_from_context(struct registers *registers, const ucontext_t *context) {
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15};
    const greg_t *saved = context->uc_mcontext.gregs;
    *registers = (struct registers){.pc = (uint64_t)saved[REG_RIP], .known = 0xffff};
    for (size_t i = 0; i < 16; i++)
        registers->values[i] = (uint64_t)saved[order[i]];
}

bool registers_from_tracee(struct registers *registers, pid_t tid) {
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &r) != 0)
        return false;
    *registers = (struct registers){r.rip,
                                    {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                                     r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15},
                                    0xffff};
    if ((long long)r.orig_rax >= 0 && (long long)r.rax == -EINTR) {
        r.rax = (unsigned long long)-RESTART_UNLESS_HANDLED;
        ptrace(PTRACE_SETREGS, tid, NULL, &r);
    }
    return true;
}

void registers_undo_call(struct registers *registers, uint64_t top) {
    registers->pc = top - 1; /* inside the call instruction, which has the line */
    registers->values[SP] += 8;
}

static bool skip(const unsigned char **at, const char *instruction) {
    size_t size = strlen(instruction);
    bool found = memcmp(*at, instruction, size) == 0;
    *at += found ? size : 0;
    return found;
}

/* Skips a move between registers, unless its destination is sp or the frame pointer. */
static bool skip_move(const unsigned char **at) {
    unsigned prefix = ((*at)[0] & 0xf0) == 0x40 ? (*at)[0] : 0;
    const unsigned char *move = *at + (prefix != 0);
    if (move[0] != 0x89 || move[1] < 0xc0 || ((move[1] & 6) == 4 && !(prefix & 1)))
        return false;
    *at = move + 2;
    return true;
}

static bool skip_push(const unsigned char **at) {
    bool extended = (*at)[0] == 0x41, found = ((*at)[extended] & 0xf8) == 0x50;
    *at += found ? 1 + extended : 0;
    return found;
}

/* The usual prologue is: [endbr64]; push %rbp; mov %rsp,%rbp; pushes; [sub $size,%rsp]. -O0 always
 * gives that, and an optimiser puts moves among the pushes. */
bool registers_deduce_frame(struct registers *registers, const unsigned char *code, size_t size) {
    const unsigned char *at = code;
    int64_t frame_size = 0;
    if (size < 32)
        return false;
    skip(&at, "\xf3\x0f\x1e\xfa");
    if (!skip(&at, "\x55\x48\x89\xe5"))
        return false;
    while (at < code + size - 10) { /* room for one more, and for the sub */
        if (skip_push(&at))
            frame_size += 8;
        else if (!skip_move(&at))
            break;
    }
    int32_t wide;
    if (skip(&at, "\x48\x83\xec")) {
        frame_size += (int8_t)at[0];
    } else if (skip(&at, "\x48\x83\xc4")) { /* 128 is written as adding -128 */
        frame_size -= (int8_t)at[0];
    } else if (skip(&at, "\x48\x81\xec")) {
        memcpy(&wide, at, sizeof wide);
        frame_size += wide;
    }
    registers_set_frame(registers, registers->values[SP] + (uint64_t)frame_size);
    return true;
}

uint64_t registers_direct_call(const unsigned char before[8], uint64_t address) {
    int32_t distance;
    memcpy(&distance, before + 4, sizeof distance);
    return before[3] == 0xe8 ? address + (uint64_t)(int64_t)distance : 0;
}

#else

enum {
    FRAME = 29,
    LINK = 30,
    SP = 31,
    PC = -1
};

void registers_from_context(struct registers *registers, const ucontext_t *context) {
    *registers = (struct registers){0};
    (void)context;
#if defined(__aarch64__)
    *registers = (struct registers){.pc = context->uc_mcontext.pc, .known = UINT32_MAX};
    memcpy(registers->values, context->uc_mcontext.regs, SP * sizeof(uint64_t));
    registers->values[SP] = context->uc_mcontext.sp;
#endif
}

bool registers_from_tracee(struct registers *registers, pid_t tid) {
    *registers = (struct registers){0};
    (void)tid;
#if defined(__aarch64__)
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS, &(struct iovec){&r, sizeof r}) != 0)
        return false;
    *registers = (struct registers){.pc = r.pc, .known = UINT32_MAX};
    memcpy(registers->values, r.regs, SP * sizeof(uint64_t));
    registers->values[SP] = r.sp;
#endif
    return registers->known != 0;
}

void registers_undo_call(struct registers *registers, uint64_t top) {
    (void)top;
    registers->pc = registers->values[LINK] - 1;
}

bool registers_deduce_frame(struct registers *registers, const unsigned char *code, size_t size) {
    (void)registers, (void)code, (void)size;
    return false;
}

uint64_t registers_direct_call(const unsigned char before[8], uint64_t address) {
    (void)before, (void)address;
    return 0;
}

#endif

void registers_set_frame(struct registers *registers, uint64_t frame) {
    registers->values[FRAME] = frame;
    registers->known |= 1U << FRAME;
}

void registers_from_stack(struct registers *registers, uint64_t sp, uint64_t pc) {
    *registers = (struct registers){.pc = pc, .values[SP] = sp, .known = 1U << SP};
}

uint64_t registers_sp(const struct registers *registers) {
    return registers->values[SP];
}

int registers_sp_number(void) {
    return SP;
}

int registers_pc_number(void) {
    return PC;
}
