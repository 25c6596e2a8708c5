/* Handles line ends, comments, continuations and quotes. Bytes are never decoded, so a comment may
 * be in any ASCII-compatible encoding. */
#include "config/syntax/lines.h"

#include "base/chars.h"
#include "base/must.h"

bool lines_open(struct lines *lines, const char *file, const struct buffer *content,
                struct diagnostics *diag) {
    const char *data = content->data ? content->data : "";
    *lines =
        (struct lines){.at = data, .end = data + content->size, .pos = {file, 0}, .next_number = 1};
    if (memchr(data, '\0', content->size))
        return diag_add(diag, (struct source_pos){file, 1},
                        "the file has NUL bytes, so it is UTF-16 or not text; save it as UTF-8");
    return true;
}

void lines_close(struct lines *lines) {
    buffer_free(&lines->line);
}

static bool is_space(char c) {
    return is_blank(c) || c == '\f' || c == '\v';
}

/* Takes one physical line. The size excludes the line end and trailing blanks. */
static size_t take_line(struct lines *lines, const char **start) {
    /* Skip a byte order mark on any line, because files get concatenated. */
    while (strncmp(lines->at, BOM, strlen(BOM)) == 0)
        lines->at += strlen(BOM);
    *start = lines->at;
    size_t size = strcspn(lines->at, "\r\n");
    lines->at += size;
    if (lines->at < lines->end)
        lines->at += strncmp(lines->at, "\r\n", 2) == 0 ? 2 : 1;
    lines->next_number++;
    while (size > 0 && is_space((*start)[size - 1]))
        size--;
    return size;
}

static void join_continued(struct lines *lines, const char *start, size_t size) {
    for (;;) {
        bool continued = size > 0 && start[size - 1] == '\\';
        buffer_must_append(&lines->line, start, size - continued);
        if (!continued || lines->at == lines->end)
            break;
        size = take_line(lines, &start);
    }
    while (lines->line.size > 0 && is_space(lines->line.data[lines->line.size - 1]))
        lines->line.data[--lines->line.size] = '\0';
}

char *lines_next(struct lines *lines, struct diagnostics *diag) {
    lines->follows_backslash = false;
    while (lines->at < lines->end) {
        buffer_free(&lines->line);
        lines->pos.line = lines->next_number;
        const char *start;
        size_t size = take_line(lines, &start);
        for (; size > 0 && is_space(*start); size--)
            start++;
        /* Unlike in httpd, a backslash never continues a comment. That would silently swallow a
         * directive, and a Big5 or Shift JIS character can end in the backslash's byte. */
        if (size == 0 || *start == '#') {
            lines->follows_backslash =
                size > 1 && start[size - 1] == '\\' && (unsigned char)start[size - 2] < 128;
            continue;
        }
        join_continued(lines, start, size);
        if (lines->line.size > MAX_CONFIG_LINE_BYTES)
            diag_add(diag, lines->pos, "the line is longer than %d bytes", MAX_CONFIG_LINE_BYTES);
        else if (lines->line.size > 0)
            return lines->line.data + strspn(lines->line.data, " \t");
    }
    return NULL;
}

/* Describes a character from pasted text that looks like a plain space or quote; NULL for any
 * other. */
static const char *lookalike(const char *at) {
    if (strncmp(at, "\xc2\xa0", 2) == 0 || strncmp(at, "\xe3\x80\x80", 3) == 0)
        return "a no-break or full-width space; use a plain space";
    if (strncmp(at, "\xe2\x80", 2) == 0 && is_one_of(at[2], "\x98\x99\x9c\x9d"))
        return "a typographic quote; use \" or '";
    return NULL;
}

/* The next two functions copy a word to `*out`, and move both pointers past it. They return false
 * after adding an error. */

static bool take_quoted(const char **in, char **out, struct source_pos pos,
                        struct diagnostics *diag) {
    const char quote = **in, *at = *in + 1;
    for (; *at != quote; at++) {
        if (!*at)
            return diag_add(diag, pos, "the closing %c is missing", quote);
        if (*at == '\\' && (at[1] == quote || at[1] == '\\'))
            at++;
        *(*out)++ = *at;
    }
    *in = ++at;
    return !*at || is_space(*at) ||
           diag_add(diag, pos, "a space must follow the closing %c", quote);
}

static bool take_bare(const char **in, char **out, struct source_pos pos,
                      struct diagnostics *diag) {
    for (; **in && !is_space(**in); ++*in) {
        if (lookalike(*in))
            return diag_add(diag, pos, "the line has %s", lookalike(*in));
        *(*out)++ = **in;
    }
    return true;
}

bool split_words(struct node *node, const char *line, struct arena *arena,
                 struct diagnostics *diag) {
    char *out = must(arena_alloc(arena, strlen(line) + 1));
    for (const char *at = line; *at;) {
        if (is_space(*at)) {
            at++;
            continue;
        }
        if (*at == '#') {
            /* Keep the words before the #, or each line that depends on this line would fail
             * too. */
            diag_add(diag, node->pos,
                     "a comment needs a line of its own; quote a value that starts with #");
            break;
        }
        const char *word = out;
        if (!(is_one_of(*at, "\"'") ? take_quoted : take_bare)(&at, &out, node->pos, diag))
            return false;
        *out++ = '\0';
        if (node->name)
            *ARENA_ADD(arena, node->words, node->word_count) = word;
        else
            node->name = word;
    }
    return node->name != NULL;
}
