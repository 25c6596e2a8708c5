/* What the supervisor and the processes that it starts agree on. All run the same executable, so
 * none of this is a public format. docs/internals/architecture.md lists the messages. */
#pragma once

#include "base/thread.h"
#include "ipc/registers.h"

#include <sys/types.h>

#define FRONT_FLAG "--front"           /* its argument is the number of loops */
#define GENERATION_FLAG "--generation" /* its argument is one of the next two */
#define REPEAT_MARK "repeat"           /* the snapshot is already the current one */
#define NEW_MARK "new"
#define TRACER_FLAG "--tracer"
#define NOTIFIER_FLAG "--notifier"
#define WATCHER_FLAG "--watcher"

/* The descriptors that a generation starts with. Its standard error is the error log. */
enum {
    SLOT_IPC = 3, /* a front and a tracer have only this one */
    SLOT_FAULTS,
    SLOT_TIMETABLE,
    SLOT_DOCUMENT,
    SLOT_LISTS, /* from here on: the collectors' logs, then the modules */
};

/* The files that come with a front's "load" command. It inherits none that holds a key, since other
 * processes of its user can open its descriptors until it has made itself private. */
enum {
    LOAD_DOCUMENT,
    LOAD_CREDENTIALS,
    LOAD_TICKETS,
    LOAD_ERROR_LOG,
    LOAD_LISTS, /* from here on: the access logs, then the listeners */
};

/* The descriptors of a helper process, after SLOT_IPC. */
enum {
    HELPER_DOCUMENT = SLOT_IPC + 1,
    HELPER_MODULE,
};

enum {
    MAX_IPC_BYTES = 64 << 20,
    HEARTBEAT_MS = 250,
    /* Even with CrashDrainTimeout 0, the front must learn which requests had begun. */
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
