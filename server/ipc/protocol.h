/* What the supervisor and the processes that it starts agree on. All run the same executable, so
 * none of this is a public format. docs/internals/architecture.md lists the messages. */
#pragma once

#include "base/thread.h"
#include "ipc/registers.h"

#include <sys/types.h>

#define GENERATION_FLAG "--generation"
#define LISTENERS_MARK                                                                             \
    "--listeners="            /* begins a generation's argument; a letter per listener follows */
#define REPEAT_MARK ",repeat" /* ends that argument if the snapshot is already the current one */
#define TRACER_FLAG "--tracer"
#define NOTIFIER_FLAG "--notifier"
#define WATCHER_FLAG "--watcher"

/* The descriptors that a generation starts with. Its standard error is the error log. */
enum {
    SLOT_CHANNEL = 3, /* a tracer has only this one */
    SLOT_FAULTS,
    SLOT_RELAY_SEND,
    SLOT_RELAY_RECEIVE,
    SLOT_TIMETABLE,
    SLOT_TICKETS,
    SLOT_DOCUMENT,
    SLOT_CREDENTIALS,
    SLOT_LISTS, /* from here on: the config's logs, the modules, the listeners */
};

/* The descriptors of a helper process, after SLOT_CHANNEL. */
enum {
    HELPER_DOCUMENT = SLOT_CHANNEL + 1,
    HELPER_MODULE,
};

enum {
    MAX_MESSAGE_BYTES = 64 << 20,
    HEARTBEAT_MS = 250,
    /* Even with CrashDrainTimeout 0, the 500 must leave and idle connections must move. */
    LEAST_CRASH_DRAIN_MS = 100,
    LAST_SAMPLE_S =
        1, /* how long a drained generation waits for its collectors, with no heartbeat */
    TRACE_TIMEOUT_MS = 5000,
    HELPER_GRACE_MS = 1000, /* how long a helper process may outlast its line's timeout */
};

/* A crash, which the signal handler sends as one packet on SLOT_FAULTS. The supervisor answers with
 * one byte once it has taken the stack. */
struct fault {
    int signal; /* 0: exit was called */
    int exit_status;
    pid_t sender; /* not 0 if the signal came from another process */
    uint64_t address;
    bool overflow;
    pid_t tid;
    char thread[THREAD_NAME_BYTES];
    char module[64];   /* "" if the thread was in no known module */
    char executor[72]; /* of the request or the task, or "" */
    char context[512]; /* the request's or the task's tags for the log, or "" */
    char request[256]; /* its method and target */
    struct registers registers;
};
