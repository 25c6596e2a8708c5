/* A generation's process, as the supervisor knows it. */
#pragma once

#include "ipc/channel.h"
#include "supervisor/state.h"

enum {
    EXIT_GRACE_MS = 3000 /* past a generation's own deadline, for its modules' fini and stop */
};

/* A child only moves down this list. */
enum child_stage {
    CHILD_LOADING,
    CHILD_READY,
    CHILD_ACTIVATING, /* it has been told to serve */
    CHILD_SERVING,
    CHILD_RETIRING, /* it has been told to stop taking requests */
    CHILD_DRAINING, /* it has stopped taking requests */
    CHILD_CLOSING,  /* it runs its modules' fini and stop */
};

struct child {
    struct supervisor *supervisor;
    struct list link;
    struct snapshot *snapshot;
    uv_process_t process;
    struct channel channel;
    uv_poll_t *fault_poll;
    int fault_socket;

    enum child_stage stage;
    unsigned number; /* 0 until it is told to serve, so a failed deploy uses none up */
    bool has_served;
    int64_t stage_ms;   /* when it began to load, to serve or to retire */
    int64_t kill_at_ms; /* 0: no deadline */
    int64_t silent_ms;
    int64_t last_answer_id; /* of the last query that it has answered */
    char step[512];         /* what it is loading */
    char signalled[8];      /* the name of a signal that it got, not yet acted on */
    int64_t connections;    /* open ones, by its last heartbeat */
    json_t *load_sample;    /* the latest, or NULL */

    bool failed; /* it has crashed, hung or died, and so is on its way out */
    bool killed, ended;
    unsigned fault_count;
    unsigned traces;          /* tracers still running */
    struct diagnostics cause; /* why it never served; later failures go to the log */

    /* For the crash alarm. */
    bool crash_alarm_is_due;
    char crashed_executor[72];   /* "" if it is not known */
    struct buffer crash_summary; /* the first lines from child_explain */
};

static inline struct child *child_of(struct list *link) {
    return container_of(link, struct child, link);
}

/* The process has ended and no tracer is left. The child is freed at the end of this review. */
static inline bool child_is_gone(const struct child *child) {
    return child->ended && child->traces == 0;
}

static inline bool child_is_ready(const struct child *child) {
    return child->stage == CHILD_READY && !child->failed && !child->killed && !child->ended;
}

/* The child's key in a query's object of answers. */
struct answer_key {
    char text[48];
};

static inline struct answer_key answer_key(const struct child *child) {
    struct answer_key key;
    snprintf(key.text, sizeof key.text, "%u", child->number);
    return key;
}

static inline json_t *answer_of(const json_t *answers, const struct child *child) {
    return json_object_get(answers, answer_key(child).text);
}

/* Both take `settings`, a result of layers_merge. Only a ready child may be told to serve. */
void child_serve(struct child *child, json_t *settings);
void child_send_settings(struct child *child, json_t *settings);

/* For GracefulShutdownDelay: the generation fails its `ready` check and goes on serving. */
void child_announce_stop(struct child *child);

/* Both make the child drain: retiring hands its connections over, and stopping closes them. A child
 * that has not been told to serve is killed instead. */
void child_retire(struct child *child, bool empty_backlogs);
void child_stop(struct child *child, bool at_once);

/* Makes the child the serving generation, and retires any other that served or was about to. */
void child_promote(struct child *child, bool empty_backlogs);

void child_kill_within(struct child *child, int64_t duration_ms);
void child_kill(struct child *child);

/* Records a line on why the child is failing: in the log if it has served, else in `cause`. */
void child_explain(struct child *child, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void child_free(struct child *child);
