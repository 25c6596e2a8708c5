/* Decides when a live change may be applied, and passes the result on to the generations and the
 * alarms. */
#include "supervisor/live_settings.h"

#include "base/must.h"
#include "supervisor/alarms/alarms.h"
#include "supervisor/centres/centres.h"
#include "supervisor/settings/set_command.h"
#include "supervisor/status/queries.h"

#include <stdlib.h>

struct set_command {
    struct list link;
    struct client *client;
    json_t *request;
};

void live_settings_add_command(struct client *client, json_t *request) {
    struct set_command *command = must(malloc(sizeof *command));
    *command = (struct set_command){.client = client, .request = json_incref(request)};
    list_append(&client->supervisor->set_commands, &command->link);
}

/* Draining generations get the change too, since they still have requests waiting. Each
 * generation's settings are merged with its own config. */
static void publish(struct supervisor *supervisor, const json_t *changes) {
    list_each (link, &supervisor->children) {
        struct child *child = child_of(link);
        struct diagnostics ignored = {0};
        json_t *settings =
            child->has_served && !child->failed && child->stage < CHILD_CLOSING
                ? layers_merge(&supervisor->layers,
                               (struct base_config){.config = &child->snapshot->config}, &ignored)
                : NULL;
        if (settings)
            child_send_settings(child, settings);
        diag_free(&ignored);
    }
    centres_retry_refused(supervisor->centres);
    alarms_set_rules(supervisor->alarms, &supervisor->layers, changes);
}

static void run_command(struct supervisor *supervisor, const struct set_command *command) {
    struct diagnostics diag = {0};
    json_t *changes = set_command_apply(&supervisor->layers, command->request, &diag);
    if (!changes) {
        diag_add(&diag, NOWHERE, "nothing was changed");
        client_fail(command->client, diag.lines.data);
    } else {
        publish(supervisor, changes);
        query_sync(command->client, json_pack("{s:o}", "changes", changes));
    }
    diag_free(&diag);
}

/* No layer may change while a generation is between "serve" and "serving": it already has its
 * settings, and its config may be about to become the current one. */
static bool must_wait(struct supervisor *supervisor) {
    list_each (link, &supervisor->children) {
        if (child_of(link)->stage == CHILD_ACTIVATING && !child_of(link)->failed &&
            !child_of(link)->ended)
            return true;
    }
    return !supervisor->current;
}

void live_settings_review_commands(struct supervisor *supervisor) {
    list_each (link, &supervisor->set_commands) {
        struct set_command *command = container_of(link, struct set_command, link);
        if (!supervisor->stopping && must_wait(supervisor)) {
            client_progress(command->client, "a new generation to serve");
            continue;
        }
        if (supervisor->stopping)
            client_fail(command->client, "the server is stopping");
        else
            run_command(supervisor, command);
        list_remove(link);
        json_decref(command->request);
        free(command);
    }
}

void live_settings_review_centres(struct supervisor *supervisor) {
    if (supervisor->stopping || must_wait(supervisor))
        return;
    for (struct centre_result result; centres_apply_next(supervisor->centres, &result);) {
        if (result.changes)
            publish(supervisor, result.changes);
        if (result.refusal)
            alarms_note_refusal(supervisor->alarms, result.refusal);
        json_decref(result.changes);
    }
}
