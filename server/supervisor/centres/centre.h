/* What the supervisor knows of one ConfigCentre line. It is kept by name and key, so it outlasts
 * reloads that change anything else. */
#pragma once

#include "base/clock.h"
#include "config/build/centre_value.h"
#include "supervisor/state.h"

#include <strings.h>

struct centre {
    struct list link;
    const struct plugin_config
        *line; /* in the current config; NULL while only a candidate has it */
    const char *name, *key;
    struct arena arena; /* of those two */

    /* The value. Offers are as in ipc/offer.h, or NULL. */
    json_t *good;              /* in force */
    struct centre_value value; /* what that says */
    int64_t applied_time_ms;
    bool is_kept;    /* from RuntimeDir, and not confirmed since */
    json_t *offered; /* the centre's last */
    bool is_due;     /* to be tried */
    json_t *refusal; /* why that is not in force, or NULL */
    int64_t applied, refused;

    /* The connection, which following.c keeps. */
    struct connection_state {
        struct helper *watcher; /* or NULL */
        json_t *address;        /* that it has, or that is next */
        /* {ADDRESS: the failure last logged} since it was last stable; and "": true if the last
         * line says that it is connected. */
        json_t *logged;
        bool is_up;
        unsigned failures_in_a_row;
        int64_t retry_at_ms, failures;
        int64_t not_before_ms[MAX_CENTRE_ADDRESSES]; /* by each address's Retry-After */
        /* Connections in a row that have read the key and then failed to watch it, and the longest
         * that one of those has lasted. */
        int64_t failed_watches, longest_failed_watch_ms;
    } connection;

    json_t *error; /* the last of either kind, or NULL */
    int64_t error_time_ms;
};

static inline struct centre *centre_of(struct list *link) {
    return container_of(link, struct centre, link);
}

/* Or NULL. */
static inline struct centre *centre_for(struct supervisor *supervisor,
                                        const struct plugin_config *line) {
    list_each (link, &supervisor->centres) {
        struct centre *centre = centre_of(link);
        if (strcmp(centre->name, line->type) == 0 && strcmp(centre->key, line->key) == 0)
            return centre;
    }
    return NULL;
}

static inline void centre_note_error(struct centre *centre, const char *text) {
    json_decref(centre->error);
    centre->error = json_textf("%.*s", (int)earlier((int64_t)strcspn(text, "\n"), 1500), text);
    centre->error_time_ms = clock_date_ms();
}
