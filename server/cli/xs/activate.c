/* -a: gives the config one LoadModule line for a module, and changes no other byte of it. */
#include "base/chars.h"
#include "base/files.h"
#include "base/must.h"
#include "cli/xs/eagerxs.h"
#include "config/syntax/lines.h"
#include "eagerd.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The bytes that the new line replaces. */
struct span {
    size_t start, end;
};

static const struct node *find_load_module(const struct document *document, const char *name) {
    for (const struct node *node = document->first; node; node = node->next)
        if (eg_strcasecmp(node->name, "LoadModule") == 0 && node->word_count == 2 &&
            same_module_name(node->words[0], name))
            return node;
    return NULL;
}

/* The offset at which line `number` starts, after any BOM. */
static size_t line_start(const char *text, unsigned number) {
    const char *at = text;
    while (--number > 0) {
        at += strcspn(at, "\r\n");
        at += strncmp(at, "\r\n", 2) == 0 ? 2 : *at != '\0';
    }
    return (size_t)(at - text) + byte_order_mark_size(at, strlen(at));
}

/* Chooses line `number`, unless that is 0. Else it chooses the point after the last LoadModule
 * outside any section, or else the top: an <IfModule> sees only what is loaded above it. */
static struct span choose_span(const struct buffer *content, unsigned number) {
    const char *text = content->data;
    struct span span = {line_start(text, 1), line_start(text, 1)};
    struct diagnostics ignored = {0};
    struct lines lines;
    lines_open(&lines, "", content, &ignored);
    int depth = 0;
    for (const char *line; (line = lines_next(&lines, &ignored));) {
        size_t end = (size_t)(lines.at - text);
        if (lines.pos.line == number) {
            span = (struct span){line_start(text, number), end};
            span.start += strspn(text + span.start, " \t");
            break;
        }
        if (line[0] == '<')
            depth += line[1] == '/' ? -1 : 1;
        else if (depth == 0 && eg_strncasecmp(line, "LoadModule", strlen("LoadModule")) == 0)
            span = (struct span){end, end};
    }
    lines_close(&lines);
    diag_free(&ignored);
    return span;
}

static void compose(struct buffer *edited, const struct buffer *content, unsigned number,
                    const char *name, const char *path) {
    const char *text = content->data, *newline = strstr(text, "\r\n") ? "\r\n" : "\n";
    struct span span = choose_span(content, number);
    buffer_must_append(edited, text, span.start);
    if (span.start == content->size && span.start > line_start(text, 1) &&
        text[span.start - 1] != '\n')
        buffer_must_append_string(edited, newline);
    buffer_must_append_string(edited, "LoadModule ");
    buffer_must_append_string(edited, name);
    buffer_must_append_string(edited, " \"");
    for (; *path; path++) {
        if (*path == '"' || *path == '\\')
            buffer_must_append_string(edited, "\\");
        buffer_must_append(edited, path, 1);
    }
    buffer_must_append_string(edited, "\"");
    buffer_must_append_string(edited, newline);
    buffer_must_append(edited, text + span.end, content->size - span.end);
}

/* If `config` is a symbolic link, its target is edited and the link is kept. */
static bool edit(const char *config, unsigned number, const char *name, const char *path) {
    struct buffer content = {0}, edited = {0};
    struct stat status;
    char *real = realpath(config, NULL);
    bool done = false;
    if (!real || stat(real, &status) != 0 || access(real, W_OK) != 0) {
        xs_fail("cannot write %s: %s", config, strerror(errno));
    } else if (!S_ISREG(status.st_mode)) {
        xs_fail("cannot write %s: it is not a regular file", config);
    } else if (xs_read(&content, real)) {
        compose(&edited, content.data ? &content : &(struct buffer){.data = ""}, number, name,
                path);
        done = xs_replace(real, &edited, &status);
    }
    buffer_free(&edited);
    buffer_free(&content);
    free(real);
    return done;
}

static bool activate_in(const struct document *document, const char *name, const char *path,
                        struct arena *arena) {
    const struct node *old = find_load_module(document, name);
    if (old && is_same_file(path_resolve(arena, document->root, old->words[1]), path)) {
        printf("%s:%u loads %s already\n", old->pos.file, old->pos.line, name);
        return true;
    }
    if (old && strcmp(old->pos.file, document->file) != 0)
        return xs_fail("%s:%u loads %s from another file; change that line to name %s",
                       old->pos.file, old->pos.line, name, path);
    if (strpbrk(path, "\r\n") || strstr(path, "${"))
        return xs_fail("a config cannot name %s, because of its line break or ${", path);
    if (!edit(document->file, old ? old->pos.line : 0, name, path))
        return false;
    printf("%s now loads %s\n", document->file, name);
    return true;
}

bool activate_module(const struct invocation *xs, const char *name, const char *path,
                     struct arena *arena) {
    /* Other errors do not count: a variable may have a value only where the server runs. */
    struct diagnostics diag = {0};
    struct document document;
    bool readable = document_read(&document, &xs->config, &diag);
    if (!readable)
        fputs(diag.lines.data, stderr);
    bool done = readable && activate_in(&document, name, path, arena);
    document_free(&document);
    diag_free(&diag);
    return done;
}
