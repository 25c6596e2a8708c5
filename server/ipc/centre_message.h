/* An offer is the content of a config centre's key, as it is sent to the supervisor and stored in
 * the last-good cache: {"value", "version"}, or {"is_too_large", "version"}, or {} if there is no
 * such key.
 *
 * JSON carries only UTF-8, so the value has %XX for each '%', NUL and byte above ASCII. */
#pragma once

#include "base/buffer.h"
#include "ipc/json.h"

json_t *centre_message_make(const void *value, size_t size, const char *version);

/* Appends the value's bytes. */
void centre_message_unpack(const json_t *centre_message, struct buffer *bytes);

static inline bool centre_message_has_value(const json_t *centre_message) {
    return json_is_string(json_object_get(centre_message, "value")) ||
           json_true_at(centre_message, "is_too_large");
}

/* Whether the values are equal, whatever their versions. NULL counts as {}. */
bool centre_messages_are_alike(const json_t *a, const json_t *b);
