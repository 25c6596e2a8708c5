/* A generation's or a front's process, as the supervisor knows it. front_child.h adds what only a
 * front has. */
#pragma once

#include "ipc/ipc_socket.h"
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
    CHILD_RETIRING, /* it has been told to finish its work and exit */
    CHILD_CLOSING,  /* it has drained; a generation runs its modules' fini and stop */
};

struct child {
    struct supervisor *supervisor;
    struct list link;
    struct snapshot *snapshot;
    uv_process_t process;
    struct ipc_socket ipc;
    uv_poll_t *fault_poll;
    int fault_socket; /* a front has none */
    bool is_front;
    struct account account;

    enum child_stage stage;
    unsigned number; /* 0 until it is told to serve, so a failed deploy uses none up */
    bool has_served;
    int64_t stage_ms;   /* when it began to load, to serve or to retire */
    int64_t kill_at_ms; /* 0: no deadline */
    int64_t silent_ms;
    int64_t last_answer_id; /* of the last query that it has answered */
    char step[512];         /* what it is loading */
    char signalled[8];      /* the name of a signal that it got, not yet acted on */
    size_t lane_count;      /* from its "ready" message */
    json_t *load_sample;    /* the latest, or NULL */

    /* The child answers each command with "done", in order, so these counts identify them. */
    uint64_t commands_sent, commands_done;
    uint64_t slow_command;   /* the last one during which no heartbeat comes */
    uint64_t reopen_command; /* the last one */
    bool reopen_has_failed;

    bool is_paced;       /* by its last heartbeat, responses that progress are what keeps it */
    bool is_stopped;     /* it has been told to stop */
    bool is_cut;         /* and to do so at once */
    unsigned lost_ticks; /* since a front has found its channel closed; or 0 */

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

/* The config's uid and gid, without the names that are freed with it. */
static inline struct account account_ids(const struct config *config) {
    return (struct account){.uid = config->process.account.uid, .gid = config->process.account.gid};
}

/* The process has ended and no tracer is left. The child is freed at the end of this review. */
static inline bool child_is_gone(const struct child *child) {
    return child->ended && child->traces == 0;
}

static inline bool child_is_healthy(const struct child *child) {
    return !child->failed && !child->killed && !child->ended;
}

static inline bool child_is_ready(const struct child *child) {
    return child->stage == CHILD_READY && child_is_healthy(child);
}

/* The child's key in a query's object of answers. */
struct answer_key {
    char text[48];
};

static inline struct answer_key answer_key(const struct child *child) {
    struct answer_key key;
    snprintf(key.text, sizeof key.text, child->is_front ? "front" : "%u", child->number);
    return key;
}

static inline json_t *answer_of(const json_t *answers, const struct child *child) {
    return json_object_get(answers, answer_key(child).text);
}

/* As in "generation 7 (pid 123)" or "the front (pid 122)". */
struct child_name {
    char text[64];
};

struct child_name child_name(const struct child *child);

/* The generation of that number, or NULL once it has ended. */
struct child *find_generation(const struct supervisor *supervisor, unsigned number);

/* Sends a command that "done" answers, and returns its count. Takes the message, and the files
 * unless they are NULL. */
uint64_t child_command(struct child *child, json_t *message, struct ipc_files *files);
/* Takes the files: the error log, then a front's access logs or a generation's collectors' logs. */
void child_reopen(struct child *child, struct ipc_files *files);
/* Records a "done" message. `refusal` is its text. */
void child_take_done(struct child *child, const char *refusal);

/* ---- Only for a generation ---- */

/* Both take `settings`, a result of layers_merge. Only a ready child may be told to serve. */
void child_serve(struct child *child, json_t *settings);
void child_send_settings(struct child *child, json_t *settings);

/* For GracefulShutdownDelay: the generation fails its `ready` check and goes on serving. */
void child_announce_stop(struct child *child);

/* Both make the child drain, which ends once no front sends it requests. A child that has not been
 * told to serve is killed instead. */
void child_retire(struct child *child);
void child_stop(struct child *child, bool at_once);

/* Records a heartbeat's "is_paced", which puts off the deadline of a retiring child. */
void child_note_pace(struct child *child, bool is_paced);

/* Makes the child the serving generation, and retires any other that was being respawned. The one
 * that served goes on until the caller retires it. */
void child_promote(struct child *child);

/* ---- For both ---- */

void child_kill_within(struct child *child, int64_t duration_ms);
void child_kill(struct child *child);

/* Records a line on why the child is failing: in the log if it has served, else in `cause`. */
void child_explain(struct child *child, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void child_free(struct child *child);
