/* JSON strings from any bytes. */
#include "ipc/json.h"

#include "base/must.h"
#include "base/text.h"

#include <stdlib.h>

enum {
    MAX_BOUNDED_BYTES = 4096
};

json_t *json_text(const char *text) {
    json_t *string = json_string(text);
    if (string)
        return string;
    struct text escaped = {.capacity = strlen(text) * 4};
    escaped.data = must(malloc(escaped.capacity + 1));
    for (size_t size; *text; text += size + (text[size] != '\0')) {
        size = strcspn(text, "\n");
        text_escaped(&escaped, text, size, ESCAPE_FIELD);
        text_string(&escaped, text[size] ? "\n" : "");
    }
    string = must(json_string(text_end(&escaped)));
    free(escaped.data);
    return string;
}

json_t *json_textf(const char *format, ...) {
    char memory[8192];
    struct text text = TEXT_IN(memory);
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&text, format, arguments);
    va_end(arguments);
    return json_text(text_end(&text));
}

json_t *json_text_bounded(const char *text) {
    static const char CUT[] = "\n(cut here)";
    json_t *whole = json_text(text);
    const char *valid = json_string_value(whole);
    size_t size = MAX_BOUNDED_BYTES - strlen(CUT);
    if (json_string_length(whole) <= MAX_BOUNDED_BYTES)
        return whole;
    while ((valid[size] & 0xc0) == 0x80) /* not inside a character */
        size--;
    json_t *part = json_textf("%.*s%s", (int)size, valid, CUT);
    json_decref(whole);
    return part;
}
