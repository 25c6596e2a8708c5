/* Reads files into a tree, obeying the directives that steer the reading itself. */
#include "config/syntax/document.h"

#include "base/chars.h"
#include "base/files.h"
#include "base/list.h"
#include "base/must.h"
#include "config/syntax/lines.h"
#include "config/syntax/variables.h"

#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

enum {
    MAX_DEPTH = 64, /* sections and includes together */
    MAX_FILES = 10000,
    MAX_TOTAL_BYTES = 16 << 20,
};

/* A file or folder being read, to notice a cycle under any spelling of its path. */
struct open_file {
    struct stat status;
    const struct open_file *includer;
};

/* What reading a file takes outside the arena. The document owns it, so that it is freed even if a
 * lack of memory ends the reading midway. */
struct file_text {
    struct buffer content;
    struct lines lines;
    struct file_text *includer;
};

struct reader {
    struct document *document;
    struct diagnostics *diag;       /* a throwaway while lines are only searched */
    struct diagnostics *limit_diag; /* always the caller's */
    struct variables variables;
    struct variables skipped_defines; /* each with the module of httpd whose block defines it */
    const struct node *condition;     /* for the nodes that are read now */
    const char **modules;             /* the names of LoadModule so far, for <IfModule> */
    size_t module_count;
    const struct open_file *open;
    unsigned depth, files;
    size_t bytes;
    bool gave_up; /* a limit was passed, and further errors would be noise */
};

/* What was found in lines that eagerd skips, although httpd may obey them. */
struct skipped {
    const char *module; /* that their <IfModule> names; NULL for a hidden file */
    bool has_lines;
    const char *first_location;
    bool mounts_module;      /* by a SetHandler in that <Location>, or outside any */
    bool has_other_location; /* that is not below that one */
    const char *rule;        /* the name of the first access rule; or NULL */
    struct source_pos rule_pos;
};

/* Where the next node goes. */
struct position {
    struct node **tail; /* NULL while skipping */
    bool in_section;
    struct skipped *skipped; /* while skipping, if the lines are to be searched */
};

static bool is_named(const struct node *node, const char *name) {
    return eg_strcasecmp(node->name, name) == 0;
}

static bool give_up(struct reader *reader, struct source_pos pos, const char *what, int limit) {
    if (!reader->gave_up)
        diag_add(reader->limit_diag, pos, "the configuration has more than %d %s", limit, what);
    reader->gave_up = true;
    return false;
}

static bool has_arguments(struct reader *reader, const struct node *node) {
    return directive_check_words(rows_find(reader_rows, node->name), node, reader->diag);
}

/* ---- Includes ---- */

static bool read_path(struct reader *reader, const char *path, const char *shown,
                      struct source_pos from, struct position *position);

/* `path`, with the characters that glob would obey made plain, and then `pattern`. */
static char *glob_below(struct arena *arena, const char *path, const char *pattern) {
    char *plain = must(arena_zalloc(arena, strlen(path) * 2 + 1));
    for (char *out = plain; *path; *out++ = *path++)
        if (is_one_of(*path, "*?[\\"))
            *out++ = '\\';
    return path_resolve(arena, plain, pattern);
}

/* Else a folder that cannot be read would pass for an empty one. */
static int stop_unless_missing(const char *path, int error) {
    (void)path;
    return error != ENOENT && error != ENOTDIR;
}

/* In alphabetical order. False if nothing matches and nothing was reported. */
static bool read_matches(struct reader *reader, const char *pattern, struct source_pos from,
                         struct position *position) {
    glob_t found;
    int result = glob(pattern, 0, stop_unless_missing, &found);
    if (result != 0 && result != GLOB_NOMATCH)
        diag_add(reader->diag, from, "cannot list %s: %s", pattern, strerror(errno));
    for (size_t i = 0; result == 0 && i < found.gl_pathc && !reader->gave_up; i++) {
        const char *path = must(arena_string(&reader->document->arena, found.gl_pathv[i]));
        read_path(reader, path, path, from, position);
    }
    globfree(&found);
    return result != GLOB_NOMATCH;
}

/* Files that are not obeyed may well be missing or malformed, so their errors are dropped. */
static void search_path(struct reader *reader, const char *pattern, struct source_pos from,
                        struct skipped *skipped) {
    struct diagnostics *diag = reader->diag, ignored = {0};
    reader->diag = &ignored;
    read_matches(reader, pattern, from, &(struct position){.skipped = skipped});
    reader->diag = diag;
    diag_free(&ignored);
}

/* httpd reads a folder's hidden files too. Most are an editor's, so they stay unread, but none may
 * hold a guard. */
static void search_hidden_files(struct reader *reader, const char *folder, struct source_pos from) {
    struct arena *arena = &reader->document->arena;
    glob_t found = {0};
    struct stat status;
    /* Not all of a hidden folder, which may be .git, nor the ..data of a Kubernetes volume. */
    glob(glob_below(arena, folder, ".*"), 0, NULL, &found);
    glob(glob_below(arena, folder, ".[!.]*/*.conf"), GLOB_APPEND, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && !reader->gave_up; i++) {
        const char *path = must(arena_string(arena, found.gl_pathv[i]));
        struct skipped skipped = {0};
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
            search_path(reader, glob_below(arena, path, "."), from, &skipped);
        if (skipped.rule)
            diag_add(reader->diag, from,
                     "Include skips the hidden file %s, which httpd would read, and with it the "
                     "%s of line %u; rename the file or remove it",
                     path, skipped.rule, skipped.rule_pos.line);
    }
    globfree(&found);
}

static void include(struct reader *reader, const struct node *node, struct position *position) {
    struct document *document = reader->document;
    const char *path = path_resolve(&document->arena, document->root, node->words[0]);
    bool optional = is_named(node, "IncludeOptional");
    if (!strpbrk(node->words[0], "*?[")) {
        if (!optional || access(path, F_OK) == 0 || errno != ENOENT)
            read_path(reader, path, path, node->pos, position);
        return;
    }
    const char *pattern = glob_below(&document->arena, document->root, node->words[0]);
    if (!read_matches(reader, pattern, node->pos, position) && !optional)
        diag_add(reader->diag, node->pos, "no file matches %s; use IncludeOptional if that is fine",
                 path);
}

/* ---- Directives ---- */

static void set_root(struct reader *reader, const char *path, struct source_pos pos) {
    struct document *document = reader->document;
    const char *root = path_resolve(&document->arena, document->root, path);
    struct stat status;
    if (stat(root, &status) != 0)
        diag_add(reader->diag, pos, "ServerRoot %s: %s", root, strerror(errno));
    else if (!S_ISDIR(status.st_mode))
        diag_add(reader->diag, pos, "ServerRoot %s is not a folder", root);
    else
        document->root = root;
}

static void append(struct position *position, struct node *node) {
    *position->tail = node;
    position->tail = &node->next;
}

static void read_directive(struct reader *reader, struct node *node, struct position *position) {
    struct arena *arena = &reader->document->arena;
    const struct directive *directive = rows_find(reader_rows, node->name);
    if (node->name[0] == '<') {
        diag_add(reader->diag, node->pos, "a section cannot start in quotes or a variable");
        return;
    }
    if (is_named(node, "LoadModule") && node->word_count > 0) {
        reader->modules =
            must(arena_grow(arena, reader->modules, reader->module_count, sizeof(char *)));
        reader->modules[reader->module_count++] = node->words[0];
    }
    /* A misplaced one is passed on, to be reported with the others. */
    if (!directive || (position->in_section && directive->contexts == IN_SERVER))
        append(position, node);
    else if (!has_arguments(reader, node))
        return;
    else if (is_named(node, "Define"))
        variables_define(&reader->variables, arena, node->words[0],
                         node->word_count > 1 ? node->words[1] : NULL);
    else if (is_named(node, "UnDefine"))
        variables_undefine(&reader->variables, node->words[0]);
    else if (is_named(node, "ServerRoot"))
        set_root(reader, node->words[0], node->pos);
    else
        include(reader, node, position);
}

/* NULL if the line is wrong, or expands to nothing. */
static struct node *parse_line(struct reader *reader, const char *line, struct source_pos pos) {
    struct arena *arena = &reader->document->arena;
    struct node *node = must(arena_zalloc(arena, sizeof *node));
    node->pos = pos;
    node->condition = reader->condition;
    struct buffer *expanded = &reader->document->expanded;
    bool parsed = variables_expand(&reader->variables, line, expanded, pos, reader->diag) &&
                  expanded->data && split_words(node, expanded->data, arena, reader->diag);
    if (expanded->size > strlen(line))
        reader->bytes += expanded->size - strlen(line);
    buffer_free(expanded);
    if (reader->bytes > MAX_TOTAL_BYTES)
        parsed = give_up(reader, pos, "bytes", MAX_TOTAL_BYTES);
    return parsed ? node : NULL;
}

/* ---- Sections ---- */

static void read_block(struct reader *reader, struct lines *lines, const char *section,
                       struct position *position);

static bool has_module(const struct reader *reader, const char *name) {
    const char *replacement = httpd_module_replacement(name);
    for (size_t i = 0; i < reader->module_count; i++)
        if (same_module_name(reader->modules[i], name) ||
            (replacement && same_module_name(reader->modules[i], replacement)))
            return true;
    return httpd_module_is_built_in(name);
}

static void note_location(struct skipped *skipped, const char *path) {
    const char *first = skipped->first_location;
    size_t size = first ? strlen(first) : 0;
    if (first)
        skipped->has_other_location |= !skipped->mounts_module || strncmp(path, first, size) != 0 ||
                                       (path[size] && path[size] != '/');
    else
        skipped->first_location = path;
}

/* Notes what a skipped line is. A section's has no closing bracket. */
static void search_line(struct reader *reader, const char *line, struct source_pos pos,
                        struct skipped *skipped) {
    struct document *document = reader->document;
    const char *name = must(arena_copy(&document->arena, line, strcspn(line, " \t")));
    bool includes =
        eg_strcasecmp(name, "Include") == 0 || eg_strcasecmp(name, "IncludeOptional") == 0;
    struct node *node = NULL;
    bool is_httpds = skipped->module && httpd_has_module(skipped->module);
    bool defines = is_httpds && eg_strcasecmp(name, "Define") == 0;
    bool is_location = eg_strcasecmp(name, "<Location") == 0;
    if (includes || defines || is_location || eg_strcasecmp(name, "SetHandler") == 0) {
        struct diagnostics *diag = reader->diag, ignored = {0};
        reader->diag = &ignored;
        node = parse_line(reader, line, pos);
        reader->diag = diag;
        diag_free(&ignored);
    }
    skipped->has_lines = true;
    if (node && node->word_count > 0 && includes)
        search_path(reader, glob_below(&document->arena, document->root, node->words[0]), pos,
                    skipped);
    else if (node && node->word_count > 0 && defines)
        variables_define(&reader->skipped_defines, &document->arena, node->words[0],
                         skipped->module);
    else if (is_location)
        note_location(skipped, node && node->word_count > 0 ? node->words[0] : "");
    else if (node && node->word_count > 0 && skipped->module)
        skipped->mounts_module |= same_module_name(node->words[0], skipped->module);
    if (!skipped->rule &&
        (is_access_rule(name) || (includes && !node) || (is_httpds && maps_a_path(name)))) {
        skipped->rule = name;
        skipped->rule_pos = pos;
    }
}

/* A block that mounts its module was written for eagerd. It may guard what it mounts. */
static void judge_skipped(struct reader *reader, const struct node *node,
                          const struct skipped *skipped) {
    const char *module = skipped->module, *replacement = httpd_module_replacement(module);
    bool is_httpds = httpd_has_module(module);
    if ((skipped->mounts_module && !skipped->has_other_location) ||
        !(is_httpds ? skipped->has_lines : skipped->rule != NULL))
        return;
    struct arena *arena = &reader->document->arena;
    const char *cause = "no LoadModule above has that name";
    if (replacement)
        cause = must(
            arena_format(arena, "no line above says: LoadModule %s \"${EAGERD_MODULES}/mod_%s.so\"",
                         replacement, replacement));
    else if (is_httpds)
        cause = must(arena_format(arena, "eagerd lacks that module of httpd, %s", module));
    if (!skipped->rule)
        diag_add(&reader->document->warnings, node->pos, "%s %s> is skipped, since %s", node->name,
                 node->words[0], cause);
    else
        diag_add(is_httpds ? reader->diag : &reader->document->warnings, node->pos,
                 "%s %s> is skipped, and with it the %s at %s:%u, since %s; %s, or remove "
                 "the block",
                 node->name, node->words[0], skipped->rule, skipped->rule_pos.file,
                 skipped->rule_pos.line, cause,
                 is_httpds && !replacement ? "write its rules with Require and Redirect"
                                           : "put that line above it");
}

/* The module on which the condition depends, directly or through a skipped Define; or NULL. */
static const char *module_behind(struct reader *reader, const struct node *node, const char *name) {
    return is_named(node, "<IfModule") ? name : variables_value(&reader->skipped_defines, name);
}

static void read_conditional(struct reader *reader, struct lines *lines, const char *section,
                             const struct node *node, struct position *position) {
    bool is_negated = node->words[0][0] == '!';
    const char *name = node->words[0] + is_negated;
    bool is_there = is_named(node, "<IfDefine") ? variables_defined(&reader->variables, name)
                                                : has_module(reader, name);
    const char *lacking = is_there ? NULL : module_behind(reader, node, name);
    struct skipped skipped = {.module = lacking};
    const struct node *outer = reader->condition;
    if (is_there != is_negated) {
        reader->condition = lacking && httpd_has_module(lacking) ? node : outer;
        read_block(reader, lines, section, position);
        reader->condition = outer;
    } else {
        read_block(reader, lines, section,
                   &(struct position){.skipped = lacking ? &skipped : NULL});
    }
    if (lacking && !is_negated)
        judge_skipped(reader, node, &skipped);
}

/* For a line that follows a comment with a backslash at its end. */
static void check_uncommented(struct reader *reader, const struct node *node) {
    if (is_access_rule(node->name) || rows_find(reader_rows, node->name))
        diag_add(reader->diag, node->pos,
                 "the comment above ends with \\, so httpd would take this %s for part of it; "
                 "remove the \\, or start this line with # too",
                 node->name);
}

/* Cuts off the '>' that must end the line. What wrongly follows it goes too, so that the section
 * is still read and one slip gives one error. */
static void cut_bracket(struct reader *reader, char *line, struct source_pos pos) {
    char *bracket = strrchr(line, '>');
    if (!bracket || bracket[1])
        diag_add(reader->diag, pos, "%s",
                 bracket && strchr(bracket, '#') ? "a comment needs a line of its own"
                                                 : "a line that starts with < must end with >");
    if (bracket)
        *bracket = '\0';
}

static void read_section(struct reader *reader, struct lines *lines, char *line,
                         struct position *position) {
    const char *bracket = strchr(line, '>');
    if (bracket && strstr(bracket, "</")) {
        diag_add(reader->diag, lines->pos,
                 "a section's start, each directive in it and its end need a line each");
        return;
    }
    if (is_blank(line[1])) {
        diag_add(reader->diag, lines->pos, "no space may follow the <");
        line += strspn(line + 1, " \t");
        line[0] = '<';
    }
    const char *name =
        must(arena_copy(&reader->document->arena, line + 1, strcspn(line + 1, " \t>")));
    cut_bracket(reader, line, lines->pos);
    if (position->skipped)
        search_line(reader, line, lines->pos, position->skipped);
    struct node *node = position->tail ? parse_line(reader, line, lines->pos) : NULL;
    if (node && !is_named(node, "<IfModule") && !is_named(node, "<IfDefine")) {
        append(position, node);
        read_block(reader, lines, name,
                   &(struct position){.tail = &node->children, .in_section = true});
    } else if (node && has_arguments(reader, node)) {
        read_conditional(reader, lines, name, node, position);
    } else {
        read_block(reader, lines, name, &(struct position){.skipped = position->skipped});
    }
}

/* True if the line ends `section`. A wrong name does too, so that one slip gives one error. */
static bool read_closing(struct reader *reader, char *line, struct source_pos pos,
                         const char *section, struct source_pos opened) {
    cut_bracket(reader, line, pos);
    char *name = line + 2;
    name[strcspn(name, " \t>")] = '\0';
    if (!section)
        return diag_add(reader->diag, pos, "</%s> closes nothing", name);
    if (eg_strcasecmp(name, section) != 0)
        diag_add(reader->diag, pos, "</%s> stands where <%s> of line %u needs </%s>", name, section,
                 opened.line, section);
    return true;
}

/* Reads up to the end of `section`, or of the file if that is NULL. */
static void read_block(struct reader *reader, struct lines *lines, const char *section,
                       struct position *position) {
    struct source_pos opened = lines->pos;
    bool closed = false;
    if (++reader->depth > MAX_DEPTH)
        give_up(reader, opened, "levels of sections and includes", MAX_DEPTH);
    for (char *line; !closed && !reader->gave_up && (line = lines_next(lines, reader->diag));) {
        if (strncmp(line, "</", 2) == 0) {
            closed = read_closing(reader, line, lines->pos, section, opened);
        } else if (line[0] == '<') {
            read_section(reader, lines, line, position);
        } else if (position->tail) {
            struct node *node = parse_line(reader, line, lines->pos);
            if (node && lines->follows_backslash)
                check_uncommented(reader, node);
            if (node)
                read_directive(reader, node, position);
        } else if (position->skipped) {
            search_line(reader, line, lines->pos, position->skipped);
        }
    }
    if (section && !closed && !reader->gave_up)
        diag_add(reader->diag, opened, "<%s> is never closed; add </%s>", section, section);
    reader->depth--;
}

/* ---- Files ---- */

static void drop_innermost_text(struct document *document) {
    struct file_text *text = document->reading;
    document->reading = text->includer;
    lines_close(&text->lines);
    buffer_free(&text->content);
}

static bool read_file(struct reader *reader, const char *path, const char *shown,
                      struct source_pos from, struct position *position) {
    struct document *document = reader->document;
    struct file_text *text = must(arena_alloc(&document->arena, sizeof *text));
    *text = (struct file_text){.includer = document->reading};
    document->reading = text;
    int error = buffer_read_file(&text->content, path, MAX_TOTAL_BYTES - reader->bytes);
    reader->bytes += text->content.size;
    if (error == -EFBIG)
        give_up(reader, from.file ? from : (struct source_pos){shown, 0}, "bytes", MAX_TOTAL_BYTES);
    else if (error)
        diag_add(reader->diag, from, "cannot read %s: %s", path, strerror(-error));
    bool readable = !error && lines_open(&text->lines, shown, &text->content, reader->diag);
    if (readable)
        read_block(reader, &text->lines, NULL, position);
    drop_innermost_text(document);
    return readable;
}

static bool read_path(struct reader *reader, const char *path, const char *shown,
                      struct source_pos from, struct position *position) {
    struct open_file file = {.includer = reader->open};
    if (++reader->files > MAX_FILES)
        return give_up(reader, from, "included files", MAX_FILES);
    if (stat(path, &file.status) != 0)
        return diag_add(reader->diag, from, "cannot read %s: %s", path, strerror(errno));
    for (const struct open_file *open = reader->open; open; open = open->includer)
        if (open->status.st_dev == file.status.st_dev && open->status.st_ino == file.status.st_ino)
            return diag_add(reader->diag, from, "Include cycle: %s is already being read", path);

    bool readable = true;
    reader->open = &file;
    if (S_ISDIR(file.status.st_mode) && from.file) {
        read_matches(reader, glob_below(&reader->document->arena, path, "*"), from, position);
        if (position->tail)
            search_hidden_files(reader, path, from);
    } else {
        readable = read_file(reader, path, shown, from, position);
    }
    reader->open = file.includer;
    return readable;
}

static bool read_text(struct reader *reader, const char *text, struct position *position) {
    struct buffer content = {.data = (char *)text, .size = strlen(text)};
    struct lines lines;
    bool readable = lines_open(&lines, reader->document->file, &content, reader->diag);
    if (readable)
        read_block(reader, &lines, NULL, position);
    lines_close(&lines);
    return readable;
}

/* A server may outlast the folder that it was started in. That matters only if it is needed. */
static bool start_at_working_folder(struct document *document, const struct document_source *source,
                                    struct diagnostics *diag) {
    char current[PATH_MAX];
    document->root = ".";
    if (getcwd(current, sizeof current))
        document->root = must(arena_string(&document->arena, current));
    else if (source->text || (source->root ? source->root : source->file)[0] != '/')
        return diag_add(diag, NOWHERE,
                        "cannot tell the working folder, where relative paths start: %s",
                        strerror(errno));
    return true;
}

bool document_read(struct document *document, const struct document_source *source,
                   struct diagnostics *diag) {
    *document = (struct document){0};
    struct arena *arena = &document->arena;
    struct reader reader = {.document = document,
                            .diag = diag,
                            .limit_diag = diag,
                            .variables.module_folder = source->module_folder};
    for (size_t i = 0; i < source->define_count; i++)
        variables_define(&reader.variables, arena, source->defines[i], NULL);

    document->file = must(arena_string(arena, source->file));
    if (!start_at_working_folder(document, source, diag))
        return false;
    document->is_text = source->text != NULL;
    if (source->text)
        return read_text(&reader, source->text, &(struct position){.tail = &document->first});
    const char *path = path_resolve(arena, document->root, source->file);
    if (source->root) {
        set_root(&reader, source->root, NOWHERE);
        const char *below_root = path_resolve(arena, document->root, source->file);
        if (access(below_root, F_OK) == 0)
            path = below_root;
    } else {
        document->root = dirname(must(arena_string(arena, path)));
    }
    document->path = path;
    return read_path(&reader, path, document->file, NOWHERE,
                     &(struct position){.tail = &document->first});
}

void document_free(struct document *document) {
    while (document->reading)
        drop_innermost_text(document);
    buffer_free(&document->expanded);
    diag_free(&document->warnings);
    arena_release(&document->arena);
}
