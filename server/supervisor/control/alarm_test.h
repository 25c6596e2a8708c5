/* `eagerctl alarm-test`: the client waits until each notifier has tried to send a test message. */
#pragma once

#include "supervisor/control/client.h"

/* `names` is an array of the names of Notify lines, or empty for all. */
void alarm_test_begin(struct client *client, const json_t *names);

/* Answers the clients whose tests have finished. */
void alarm_tests_review(struct supervisor *supervisor);
