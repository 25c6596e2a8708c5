/* What the supervisor knows of one ConfigCentre line. It is kept by name and key, so it outlasts
 * reloads that change anything else. */
#pragma once

#include "base/clock.h"
#include "supervisor/settings/layers.h"
#include "supervisor/spawn/helper.h"

struct centre {
    struct centre_layer layer; /* has the name, the key and the parsed `last_good` */
    const struct plugin_config
        *line;          /* in the current config; NULL while only a candidate has it */
    struct arena arena; /* of those two */

    /* The value. Offers are as in ipc/offer.h, or NULL. */
    json_t *last_good; /* in force */
    int64_t applied_time_ms;
    bool is_from_cache; /* from RuntimeDir, and not confirmed since */
    json_t *received;   /* the centre's last */
    bool is_due;        /* to be tried */
    json_t *refusal;    /* why that is not in force, or NULL */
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

static inline void centre_note_error(struct centre *centre, const char *text) {
    json_decref(centre->error);
    centre->error = json_textf("%.*s", (int)earlier((int64_t)strcspn(text, "\n"), 1500), text);
    centre->error_time_ms = clock_date_ms();
}
