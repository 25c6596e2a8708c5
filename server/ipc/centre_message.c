/* Packs and unpacks values. The escaping is part of the last-good cache's format, so it must not
 * change. */
#include "ipc/centre_message.h"

#include "base/must.h"
#include "base/percent.h"

#include <eagerd_hooks.h>

enum {
    MAX_VERSION_BYTES = 64
};

static json_t *pack(const unsigned char *bytes, size_t size) {
    char *text = must(malloc(3 * size + 1)), *end = text;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '%' || bytes[i] == '\0' || bytes[i] > 0x7f)
            end += sprintf(end, "%%%02X", bytes[i]);
        else
            *end++ = (char)bytes[i];
    }
    json_t *packed = must(json_stringn(text, (size_t)(end - text)));
    free(text);
    return packed;
}

json_t *centre_message_make(const void *value, size_t size, const char *version) {
    if (!value)
        return json_object();
    json_t *text = json_textf("%.*s", MAX_VERSION_BYTES, version ? version : "");
    return size > EG_VALUE_BYTES
               ? json_pack("{s:b, s:o}", "is_too_large", true, "version", text)
               : json_pack("{s:o, s:o}", "value", pack(value, size), "version", text);
}

void centre_message_unpack(const json_t *centre_message, struct buffer *bytes) {
    for (const char *at = json_text_at(centre_message, "value"); *at;) {
        int escaped = *at == '%' ? percent_value(at) : -1;
        buffer_must_append(bytes, &(char){(char)(escaped < 0 ? *at : escaped)}, 1);
        at += escaped < 0 ? 1 : 3;
    }
}

bool centre_messages_are_alike(const json_t *a, const json_t *b) {
    return centre_message_has_value(a) == centre_message_has_value(b) &&
           json_true_at(a, "is_too_large") == json_true_at(b, "is_too_large") &&
           strcmp(json_text_at(a, "value"), json_text_at(b, "value")) == 0;
}
