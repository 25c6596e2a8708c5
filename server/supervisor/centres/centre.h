/* The state of one ConfigCentre line, private to this folder. It is found by name and key, so it
 * outlasts reloads that change anything else. */
#pragma once

#include "base/clock.h"
#include "supervisor/settings/layers.h"
#include "supervisor/spawn/helper.h"

struct centre {
    struct centre_layer layer;        /* has the name, the key and the parsed `last_good` */
    const struct plugin_config *line; /* NULL until the current config has the line */
    struct arena arena;               /* holds the name and the key */

    /* The value. `last_good` and `received` are as in ipc/centre_message.h, or NULL. */
    json_t *last_good; /* in force */
    int64_t applied_time_ms;
    bool is_from_cache; /* and not yet confirmed by the centre */
    json_t *received;   /* the latest from the centre */
    bool is_due;        /* `received` is waiting to be applied */
    json_t *refusal;    /* why `received` is not in force, or NULL */
    int64_t applied, refused;

    /* The connection, which watcher.c manages. */
    struct connection_state {
        struct helper *watcher; /* or NULL */
        json_t *address;        /* the one in use, or the next to try */
        /* Keeps the log from repeating itself until the connection is stable: {ADDRESS: the failure
         * last logged}, and "": true if the last line logged says that the centre is connected. */
        json_t *logged;
        bool is_up;
        unsigned failures_in_a_row;
        int64_t retry_at_ms, failures;
        int64_t not_before_ms[MAX_CENTRE_ADDRESSES]; /* by each address's Retry-After */
        /* How many connections in a row have read the key and then failed to watch it, and how long
         * the longest of them lasted. */
        int64_t failed_watches, longest_failed_watch_ms;
    } connection;

    json_t *error; /* the last connection failure or refusal, or NULL */
    int64_t error_time_ms;
};

static inline void centre_note_error(struct centre *centre, const char *text) {
    json_decref(centre->error);
    centre->error = json_textf("%.*s", (int)earlier((int64_t)strcspn(text, "\n"), 1500), text);
    centre->error_time_ms = clock_date_ms();
}

/* ---- watcher.c: keeps a watcher process running, fails over, and collects its values ---- */

/* Call it after `centre->line` has been set. The next review starts a watcher process with the new
 * module, options and log. */
void watcher_restart(struct centre *centre);

void watcher_review(struct centre *centre, const struct helper_context *context);

void watcher_stop(struct centre *centre);
