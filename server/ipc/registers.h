/* A thread's registers in DWARF's numbering. The only code that depends on the processor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <ucontext.h>

enum {
    MAX_REGISTERS = 32
};

/* All zero on a processor other than x86-64 and AArch64. */
struct registers {
    uint64_t pc;
    uint64_t values[MAX_REGISTERS];
    uint32_t known; /* a bit for each value */
};

/* Safe in a signal handler. */
void registers_from_context(struct registers *registers, const ucontext_t *context);

/* For a thread that ptrace has stopped. Restarts a system call that the stop has interrupted. */
bool registers_from_tracee(struct registers *registers, pid_t tid);

/* For a thread that has not been stopped, of which the kernel tells only sp and pc. */
void registers_from_stack(struct registers *registers, uint64_t sp, uint64_t pc);

uint64_t registers_sp(const struct registers *registers);
int registers_sp_number(void);
int registers_pc_number(void); /* -1 if unwinding rules never read it as a register */

/* After a call to an address with no code, goes back to the caller. `top` is the word at sp. */
void registers_undo_call(struct registers *registers, uint64_t top);

/* The target of the call that returns to `address`, given the 8 bytes before `address`; 0 if the
 * call is indirect. */
uint64_t registers_direct_call(const unsigned char before[8], uint64_t address);

void registers_set_frame(struct registers *registers, uint64_t frame);

/* Works out the frame pointer from sp and from the first bytes of the function that pc is in. False
 * if they are not the usual prologue. */
bool registers_deduce_frame(struct registers *registers, const unsigned char *code, size_t size);
