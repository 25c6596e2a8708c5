/* Leaves the escaping to Jansson, but decides what becomes of bytes that JSON cannot hold, and
 * where a long value is cut. */
#include "http/log_json.h"

#include <jansson.h>
#include <stdbool.h>

/* Text that is not UTF-8 is first escaped as in a plain log. NULL when memory runs out. */
static json_t *string_of(const char *value, size_t size) {
    json_t *string = json_stringn(value, size);
    if (string)
        return string;
    char memory[LOG_FIELD_BYTES];
    struct text escaped = TEXT_IN(memory);
    text_escaped(&escaped, value, size, ESCAPE_FIELD);
    return json_stringn(escaped.data, escaped.size);
}

/* Writes as much of the value as fits in `room`, with its quotes. Returns the size, or 0 when
 * memory runs out. */
static size_t quote(char *out, size_t room, const char *value) {
    for (size_t size = strnlen(value, room);;) {
        for (int i = 0; i < 3 && size > 0 && (value[size] & 0xc0) == 0x80; i++)
            size--; /* to the start of a character */
        json_t *string = string_of(value, size);
        size_t needed = json_dumpb(string, out, room, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
        json_decref(string);
        if (needed <= room)
            return needed;
        size = size * (room - room / 16) / needed; /* with a margin, so that few rounds follow */
    }
}

static bool is_whole_number(const char *value, size_t room) {
    size_t size = strspn(value, "0123456789");
    return size > 0 && size <= room && !value[size] && (value[0] != '0' || size == 1);
}

void log_json_add(struct text *line, const char *value, enum log_context context, size_t room) {
    if (is_whole_number(value, room)) {
        text_string(line, value);
        return;
    }
    char quoted[LOG_FIELD_BYTES];
    bool is_absent = context == LOG_JSON_VALUE && strcmp(value, "-") == 0;
    size_t size = is_absent ? 0 : quote(quoted, room, value);
    if (context == LOG_JSON_VALUE && size == 0)
        text_string(line, "null");
    else if (context == LOG_JSON_VALUE)
        text_bytes(line, quoted, size);
    else if (size > 0)
        text_bytes(line, quoted + 1, size - 2);
}
