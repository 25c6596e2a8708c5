/* A front's process, as the supervisor knows it: what it has been told, and what it has answered.
 * front/process.c obeys these commands. */
#pragma once

#include "supervisor/children/child.h"

/* A front's channels to one generation. */
struct front_link {
    struct list link;
    unsigned generation;
    uint64_t connect_command;
    bool is_used; /* the front has been switched to it */
    bool is_given_up;
};

struct front_child {
    struct child child; /* its snapshot is the config in force, or else the first to be loaded */
    size_t loop_count;

    unsigned offered_serial;    /* of the last config that it was given, as in `config_serial` */
    struct snapshot *candidate; /* that config, until it is in force, refused or discarded */
    uint64_t load_command;
    struct diagnostics load_refusal;
    bool has_stale_logs; /* they have been opened anew since it was given them */

    struct list links;
    char link_refusal[256]; /* why the last link could not be made */
    int64_t link_retry_ms;
    unsigned generation; /* where it sends new requests; or 0 */
    uint64_t switch_command;

    bool is_respawning; /* it replaces one that has failed, and has yet to accept */
    bool is_outdated;   /* it is retiring, and has refused a later config */
    bool is_announced, expects_no_generation;
    int64_t connections; /* open ones, by its last heartbeat */
    json_t *last_answer; /* its part of the status report, or NULL */
};

static inline struct front_child *front_of(struct list *link) {
    return container_of(link, struct front_child, child.link);
}

static inline bool front_has_done(const struct front_child *front, uint64_t command) {
    return front->child.commands_done >= command;
}

static inline bool front_takes_commands(const struct front_child *front) {
    return child_is_healthy(&front->child) && front->child.stage < CHILD_CLOSING &&
           !front->child.is_cut;
}

/* The front that accepts, once it does; or NULL. */
static inline struct front_child *serving_front(const struct supervisor *supervisor) {
    struct front_child *front = supervisor->front;
    return front && front->child.has_served && child_is_healthy(&front->child) ? front : NULL;
}

/* Whether the config has the front's User, Group, IOThreads and EnableIOUring. */
bool front_child_can_take(const struct front_child *front, const struct config *config);

/* Offers a config. Once `load_command` is done, it is the `candidate`, or else `load_refusal` says
 * why not. */
void front_child_load(struct front_child *front, struct snapshot *snapshot,
                      const struct descriptors *descriptors, unsigned serial);
void front_child_discard(struct front_child *front);

/* Makes channels, and sends their ends to both. A ready generation must be told to serve next,
 * which gives it the number that is used here. If the link fails, now or when the front answers,
 * it is forgotten and `link_refusal` says why. */
bool front_child_connect(struct front_child *front, struct child *generation);
struct front_link *front_child_find_link(const struct front_child *front, unsigned generation);
/* Forgets the link if the generation has ended. */
void front_child_give_up(struct front_child *front, struct front_link *link, bool has_ended);

/* Sends new requests to that generation, or has them wait if it is 0. With `takes_config`, the
 * candidate comes into force. With `retires`, the front accepts no more, and exits after its last
 * connection. */
void front_child_switch(struct front_child *front, unsigned generation, bool takes_config,
                        bool retires);

/* A front that has never served is killed instead. */
void front_child_stop(struct front_child *front, bool at_once);

/* Records a "done" message. `refusal` is its text. */
void front_child_take_done(struct front_child *front, const char *refusal);

void front_child_free(struct front_child *front);
