/* The fixture of the config reader's tests. */
#include "reading.h"

#include "base/must.h"
#include "scratch.h"

#include <string.h>

struct config config;
static struct document document;
static struct arena strings;

char *printed(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = must(arena_vformat(&strings, NULL, format, arguments));
    va_end(arguments);
    return text;
}

char *repeated(const char *text, size_t count) {
    char *all = must(arena_zalloc(&strings, strlen(text) * count + 1));
    for (char *end = all; count > 0; count--)
        end = stpcpy(end, text);
    return all;
}

const char *relative(const char *path) {
    const char *folder = printed("%s/", scratch_folder());
    char *text = printed("%s", path ? path : "");
    for (char *at; (at = strstr(text, folder));)
        memmove(at, at + strlen(folder), strlen(at + strlen(folder)) + 1);
    return text;
}

const char *read_source(struct document_source source) {
    struct diagnostics diag = {0};
    config_free(&config);
    document_free(&document);
    if (document_read(&document, &source, &diag))
        config_build(&config, &document, &diag);
    const char *errors = relative(diag.lines.data);
    diag_free(&diag);
    return errors;
}

const char *read_text(const char *text) {
    return read_source((struct document_source){.file = scratch_write("main.conf", text)});
}

const char *read_lines(const char *text) {
    return read_text(printed("%s\nListen 127.0.0.1:1\n", text));
}

void reading_end(void) {
    config_free(&config);
    document_free(&document);
    arena_release(&strings);
    scratch_remove();
}

static const char *outline_from(const struct node *node) {
    const char *text = "";
    for (; node; node = node->next) {
        if (strcmp(node->name, "Listen") == 0) /* read_lines adds one */
            continue;
        text = printed("%s%s", text, node->name);
        for (size_t i = 0; i < node->word_count; i++)
            text = printed("%s [%s]", text, node->words[i]);
        if (node->name[0] == '<')
            text = printed("%s { %s}", text, outline_from(node->children));
        text = printed("%s; ", text);
    }
    return text;
}

const char *outline(void) {
    return outline_from(document.first);
}

void check_error(struct origin origin, const char *text, unsigned line, const char *words) {
    const char *errors = read_lines(text), *pos = printed("main.conf:%u: ", line);
    if (strncmp(errors, pos, strlen(pos)) == 0 && strchr(errors, '\n')[1] == '\0')
        check_contains(origin, errors, words);
    else
        check_string(origin, errors, printed("%s... %s ...\n", pos, words));
}
