/* Passes an alarm test from a client to the alarms, and its results back. */
#include "supervisor/control/alarm_test.h"

#include "supervisor/alarms/alarms.h"

void alarm_test_begin(struct client *client, const json_t *names) {
    json_t *error = NULL;
    client->alarm_test = alarms_begin_test(client->supervisor->alarms, names, &error);
    if (error)
        client_fail(client, json_string_value(error));
    json_decref(error);
}

void alarm_tests_review(struct supervisor *supervisor) {
    list_each (link, &supervisor->clients) {
        struct client *client = client_of(link);
        const char *awaited = client->alarm_test ? alarms_test_awaits(client->alarm_test) : NULL;
        if (awaited) {
            client_progress(client, "notifier \"%s\": its turn, or its answer", awaited);
        } else if (client->alarm_test) {
            client_answer(client, json_pack("{s:o}", "notifiers", client->alarm_test));
            client->alarm_test = NULL;
        }
    }
}
