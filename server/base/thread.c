/* Implements thread names and alternate signal stacks. */
#include "base/thread.h"

#include "base/heap.h"
#include "base/text.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    SIGNAL_STACK_BYTES = 64 << 10 /* costs no memory until a crash touches it */
};

_Thread_local struct thread_identity this_thread;
_Thread_local struct shortage_policy on_out_of_memory;

static pthread_key_t signal_stack_key;
static _Thread_local void *signal_stack;

static void remove_signal_stack(void *memory) {
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    munmap(memory, SIGNAL_STACK_BYTES);
}

static void create_key(void) {
    pthread_key_create(&signal_stack_key, remove_signal_stack);
}

void thread_add_signal_stack(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    stack_t stack;
    if (sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
        return; /* a sanitizer has installed its own */
    void *memory = mmap(NULL, SIGNAL_STACK_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (memory == MAP_FAILED)
        return;
    pthread_once(&once, create_key);
    pthread_setspecific(signal_stack_key, memory);
    signal_stack = memory;
    sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = SIGNAL_STACK_BYTES}, NULL);
}

void thread_disable_signal_stack(void) {
    stack_t stack;
    if (signal_stack && sigaltstack(NULL, &stack) == 0 && stack.ss_sp == signal_stack)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

void thread_begin(const char *prefix, unsigned number) {
    char suffix[12];
    struct text name = TEXT_IN(this_thread.name);
    size_t room = name.capacity - (size_t)snprintf(suffix, sizeof suffix, "-%u", number);
    size_t kept = strnlen(prefix, room);
    while (kept > 0 && (prefix[kept] & 0xc0) == 0x80) /* not inside a UTF-8 character */
        kept--;
    text_bytes(&name, prefix, kept);
    text_string(&name, suffix);
    prctl(PR_SET_NAME, text_end(&name));
    this_thread.tid = gettid();
    thread_add_signal_stack();
    heap_add_thread();
}

void condition_init(pthread_cond_t *condition) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

/* From Linux 6.17 on, a process gets a table of futexes that is sized by its CPUs, so each wake-up
 * walks past many sleeping threads. This asks for the system's large table. */
void threads_expect_many(void) {
    enum {
        FUTEX_HASH = 78, /* PR_FUTEX_HASH and PR_FUTEX_HASH_SET_SLOTS, which older headers lack */
        SET_SLOTS = 1,
    };
    prctl(FUTEX_HASH, SET_SLOTS, 0, 0, 0);
}
