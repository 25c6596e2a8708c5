/* Walks the stack of a thread of another process, from registers that the caller has found. */
#pragma once

#include "ipc/registers.h"
#include "trace/libdw.h"

enum {
    MAX_FRAMES = 48,
    MEMORY_PAGE_BYTES = 4096,
};

struct stack {
    struct frame {
        uint64_t pc;      /* an address inside the running instruction, or inside the call */
        unsigned repeats; /* of a function that calls itself */
    } frames[MAX_FRAMES];
    size_t count;
    bool whole; /* the stack reaches the start of its thread */
};

struct target {
    pid_t pid;
    Dwfl *dwfl;
    int memory_fd;
    struct registers registers; /* of the walk under way */
    uint64_t page_address;
    unsigned char page[MEMORY_PAGE_BYTES];
};

/* Returns NULL, or why the process cannot be read. */
const char *target_open(struct target *target, pid_t pid);

void target_unwind(struct target *target, struct registers registers, struct stack *stack);
