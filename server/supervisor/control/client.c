/* Sends results, errors and progress to eagerctl. */
#include "supervisor/control/client.h"

#include "base/clock.h"
#include "base/text.h"
#include "ipc/control_protocol.h"

#include <stdlib.h>

static void finish(struct client *client, json_t *message) {
    if (!client) {
        json_decref(message);
        return;
    }
    json_put_integer(message, "protocol", CONTROL_PROTOCOL);
    ipc_send(&client->ipc, message);
    client->stage = CLIENT_ANSWERED;
    client->stage_ms = clock_ms();
}

void client_answer(struct client *client, json_t *result) {
    finish(client, json_pack("{s:s, s:o}", "type", "result", "body", result));
}

void client_fail(struct client *client, const char *cause) {
    finish(client, message_with_text("error", cause));
}

void client_progress(struct client *client, const char *format, ...) {
    int64_t now_ms = clock_ms();
    if (!client || client->ipc.output.size > 0 || now_ms - client->progress_ms < 1000)
        return;
    char memory[sizeof client->progress];
    struct text progress = TEXT_IN(memory);
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&progress, format, arguments);
    va_end(arguments);
    /* Unchanged progress is repeated every 5 s, so that eagerctl knows that the server is alive. */
    if (strcmp(text_end(&progress), client->progress) == 0 && now_ms - client->progress_ms < 5000)
        return;
    memcpy(client->progress, memory, progress.size + 1);
    client->progress_ms = now_ms;
    ipc_send(&client->ipc, message_with_text("waiting", client->progress));
}

static void on_closed(uv_handle_t *handle) {
    free(container_of(handle, struct client, ipc.poll));
}

void client_free(struct client *client) {
    list_remove(&client->link);
    ipc_close(&client->ipc, on_closed);
}
