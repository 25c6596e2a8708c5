/* Calls a provider's `watch`, and passes each value on unread for the supervisor to judge. */
#include "generation/helper/watcher_process.h"

#include "base/clock.h"
#include "base/must.h"
#include "generation/helper/helper_process.h"
#include "ipc/centre_message.h"
#include "ipc/protocol.h"

#include <unistd.h>

enum {
    LEAST_GAP_MS = 100
};

static void pass_on(const void *value, size_t size, const char *version) {
    static int64_t last_ms;
    json_t *message = json_pack("{s:o}", "value", centre_message_make(value, size, version));
    char *line = must(json_dumps(message, JSON_COMPACT));
    if (dprintf(SLOT_CHANNEL, "%s\n", line) < 0)
        _exit(EXIT_FAILURE);
    free(line);
    json_decref(message);
    int64_t rest_ms = last_ms ? last_ms + LEAST_GAP_MS - clock_ms() : 0;
    if (rest_ms > 0)
        usleep((useconds_t)rest_ms * 1000);
    last_ms = clock_ms();
}

void watcher_process_main(void) {
    static struct helper_process helper;
    helper_process_begin(&helper, PLUGIN_CENTRE);
    const struct plugin_config *line = helper.binding.options.plugin;
    struct watch_call call = {
        .watch = {.address = line->addresses[json_integer_at(helper.job, "address")],
                  .key = line->key,
                  .timeout_ms = (int)line->timeout_ms,
                  .every_ms = (int)json_integer_at(helper.job, "every_ms")},
        .report = pass_on};
    int result = helper.binding.type.centre->watch(&call.watch, &helper.binding.options);
    helper_process_end(&helper, "watch", result, call.watch.answer,
                       json_pack("{s:I}", "retry_after_ms", (json_int_t)call.retry_after_ms));
}
