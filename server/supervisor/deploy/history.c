/* Keeps the deploy history. Alarms have their own list, so that a storm of them does not push out
 * the deploy that caused it. */
#include "supervisor/deploy/history.h"

#include "base/clock.h"

enum {
    MAX_DEPLOYS = 20
};

void deploy_history_add(struct supervisor *supervisor, const char *kind, unsigned generation,
                        const char *text) {
    json_t *entry = json_pack("{s:I, s:s, s:b, s:o}", "time_ms", (json_int_t)clock_date_ms(),
                              "kind", kind, "ok", generation != 0, "text", json_text_bounded(text));
    if (generation)
        json_put_integer(entry, "generation", generation);
    json_array_insert_new(supervisor->deploy_history, 0, entry);
    json_array_remove(supervisor->deploy_history, MAX_DEPLOYS); /* if there is one */
}
