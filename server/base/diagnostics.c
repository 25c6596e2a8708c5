/* Formats and escapes each error, and keeps the first MAX_LINES. */
#include "base/diagnostics.h"

#include "base/text.h"

enum {
    MAX_LINES = 200
};

bool diag_add(struct diagnostics *diag, struct source_pos pos, const char *format, ...) {
    char message[2048], memory[4096];
    struct text raw = TEXT_IN(message), line = TEXT_IN(memory);
    if (++diag->count > MAX_LINES + 1)
        return false;
    if (diag->count > MAX_LINES) {
        text_format(&raw, "only the first %d errors are shown", MAX_LINES);
    } else {
        if (pos.file && pos.line)
            text_format(&raw, "%s:%u: ", pos.file, pos.line);
        else if (pos.file)
            text_format(&raw, "%s: ", pos.file);
        va_list arguments;
        va_start(arguments, format);
        text_vformat(&raw, format, arguments);
        va_end(arguments);
    }
    text_escaped(&line, raw.data, raw.size, ESCAPE_MESSAGE);
    text_end_line(&line);
    buffer_append(&diag->lines, line.data, line.size);
    return false;
}

void diag_add_lines(struct diagnostics *diag, const char *lines) {
    for (size_t size; lines && *lines; lines += size + (lines[size] != '\0')) {
        size = strcspn(lines, "\n");
        diag_add(diag, NOWHERE, "%.*s", (int)size, lines);
    }
}

bool diag_is_full(const struct diagnostics *diag) {
    return diag->count > MAX_LINES;
}

void diag_free(struct diagnostics *diag) {
    buffer_free(&diag->lines);
    diag->count = 0;
}
