/* Reads config files into a tree of nodes, and executes Include, Define, <IfModule> and the other
 * directives of reader_rows. Some skipped lines are searched for access rules: see skipped.h. */
#include "config/syntax/document.h"

#include "base/chars.h"
#include "base/files.h"
#include "base/must.h"
#include "config/syntax/lines.h"
#include "config/syntax/skipped.h"
#include "config/syntax/variables.h"

#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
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

/* A file's memory outside the arena. The document owns it, so that it is freed even if reading is
 * aborted for lack of memory. */
struct file_text {
    struct buffer content;
    struct lines lines;
    struct file_text *includer;
};

struct reader {
    struct document *document;
    struct diagnostics *diag;       /* discarded while skipped lines are searched */
    struct diagnostics *limit_diag; /* the caller's diagnostics, never discarded */
    struct variables variables;
    /* Defines inside skipped <IfModule> blocks; each value is the module's name */
    struct variables skipped_defines;
    const struct node *condition; /* node.condition for new nodes */
    const char **modules;         /* the names of LoadModule so far, for <IfModule> */
    size_t module_count;
    const struct open_file *open;
    unsigned depth, files;
    size_t bytes;
    bool gave_up; /* a limit was exceeded, so further errors would be noise */
};

/* Where the next node goes. */
struct target {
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

static bool read_path(struct reader *reader, const char *path, const char *display_name,
                      struct source_pos from, struct target *target);

/* Joins `path`, with its glob characters escaped, and `pattern`. */
static char *glob_below(struct arena *arena, const char *path, const char *pattern) {
    char *plain = must(arena_zalloc(arena, strlen(path) * 2 + 1));
    for (char *out = plain; *path; *out++ = *path++)
        if (is_one_of(*path, "*?[\\"))
            *out++ = '\\';
    return path_resolve(arena, plain, pattern);
}

/* glob's error callback. Without it, an unreadable folder would look empty. */
static int stop_unless_missing(const char *path, int error) {
    (void)path;
    return error != ENOENT && error != ENOTDIR;
}

/* Reads the matching files in alphabetical order. False if nothing matches, which the caller may
 * report. */
static bool read_matches(struct reader *reader, const char *pattern, struct source_pos from,
                         struct target *target) {
    glob_t found;
    int result = glob(pattern, 0, stop_unless_missing, &found);
    if (result != 0 && result != GLOB_NOMATCH)
        diag_add(reader->diag, from, "cannot list %s: %s", pattern, strerror(errno));
    for (size_t i = 0; result == 0 && i < found.gl_pathc && !reader->gave_up; i++) {
        const char *path = must(arena_string(&reader->document->arena, found.gl_pathv[i]));
        read_path(reader, path, path, from, target);
    }
    globfree(&found);
    return result != GLOB_NOMATCH;
}

/* Searches skipped files. They may well be missing or malformed, so their errors are dropped. */
static void search_path(struct reader *reader, const char *pattern, struct source_pos from,
                        struct skipped *skipped) {
    struct diagnostics *diag = reader->diag, ignored = {0};
    reader->diag = &ignored;
    read_matches(reader, pattern, from, &(struct target){.skipped = skipped});
    reader->diag = diag;
    diag_free(&ignored);
}

/* httpd includes a folder's hidden files. Most are editor backups, so eagerd skips them, but
 * reports an error if one holds an access rule. */
static void search_hidden_files(struct reader *reader, const char *folder, struct source_pos from) {
    struct arena *arena = &reader->document->arena;
    glob_t found = {0};
    struct stat status;
    /* In a hidden folder, which may be .git, search only *.conf. Skip the ..data folder of a
     * Kubernetes volume. */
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

static void include(struct reader *reader, const struct node *node, struct target *target) {
    struct document *document = reader->document;
    const char *path = path_resolve(&document->arena, document->root, node->words[0]);
    bool optional = is_named(node, "IncludeOptional");
    if (!strpbrk(node->words[0], "*?[")) {
        if (!optional || access(path, F_OK) == 0 || errno != ENOENT)
            read_path(reader, path, path, node->pos, target);
        return;
    }
    const char *pattern = glob_below(&document->arena, document->root, node->words[0]);
    if (!read_matches(reader, pattern, node->pos, target) && !optional)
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

static void append(struct target *target, struct node *node) {
    *target->tail = node;
    target->tail = &node->next;
}

static void read_directive(struct reader *reader, struct node *node, struct target *target) {
    struct arena *arena = &reader->document->arena;
    const struct directive *directive = rows_find(reader_rows, node->name);
    if (node->name[0] == '<') {
        diag_add(reader->diag, node->pos, "a section cannot start in quotes or a variable");
        return;
    }
    if (is_named(node, "LoadModule") && node->word_count > 0)
        *ARENA_ADD(arena, reader->modules, reader->module_count) = node->words[0];
    /* A misplaced ServerRoot becomes a node, so that config_build reports it like any misplaced
     * directive. */
    if (!directive || (target->in_section && directive->contexts == IN_SERVER))
        append(target, node);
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
        include(reader, node, target);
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
                       struct target *target);

static bool has_module(const struct reader *reader, const char *name) {
    const char *replacement = httpd_module_replacement(name);
    for (size_t i = 0; i < reader->module_count; i++)
        if (same_module_name(reader->modules[i], name) ||
            (replacement && same_module_name(reader->modules[i], replacement)))
            return true;
    return httpd_module_is_built_in(name);
}

/* Searches one skipped line, and follows it if it is an Include. A section's line comes without its
 * closing '>'. */
static void search_line(struct reader *reader, const char *line, struct source_pos pos,
                        struct skipped *skipped) {
    struct document *document = reader->document;
    const char *name = must(arena_copy(&document->arena, line, strcspn(line, " \t")));
    bool includes =
        eg_strcasecmp(name, "Include") == 0 || eg_strcasecmp(name, "IncludeOptional") == 0;
    bool defines = skipped_is_httpd_module(skipped) && eg_strcasecmp(name, "Define") == 0;
    struct node *node = NULL;
    if (includes || defines || skipped_needs_argument(name)) {
        struct diagnostics *diag = reader->diag, ignored = {0};
        reader->diag = &ignored;
        node = parse_line(reader, line, pos);
        reader->diag = diag;
        diag_free(&ignored);
    }
    const char *argument = node && node->word_count > 0 ? node->words[0] : NULL;
    if (argument && includes)
        search_path(reader, glob_below(&document->arena, document->root, argument), pos, skipped);
    else if (argument && defines)
        variables_define(&reader->skipped_defines, &document->arena, argument, skipped->module);
    else if (includes && !node) /* its files are unknown, and may hold a rule */
        skipped_add_rule(skipped, name, pos);
    skipped_add_line(skipped, name, argument, pos);
}

static void read_conditional(struct reader *reader, struct lines *lines, const char *section,
                             const struct node *node, struct target *target) {
    bool is_negated = node->words[0][0] == '!';
    const char *name = node->words[0] + is_negated;
    bool is_define = is_named(node, "<IfDefine");
    bool exists =
        is_define ? variables_defined(&reader->variables, name) : has_module(reader, name);
    /* The module that the condition depends on, directly or through a skipped Define; or NULL. */
    const char *module = is_define ? variables_value(&reader->skipped_defines, name) : name;
    const char *missing = exists ? NULL : module;
    struct skipped skipped = {.module = missing};
    const struct node *outer = reader->condition;
    if (exists != is_negated) {
        reader->condition = missing && httpd_has_module(missing) ? node : outer;
        read_block(reader, lines, section, target);
        reader->condition = outer;
    } else {
        read_block(reader, lines, section, &(struct target){.skipped = missing ? &skipped : NULL});
    }
    if (missing && !is_negated)
        skipped_report(&skipped, node, reader->document, reader->diag);
}

/* For a line that follows a comment with a backslash at its end. */
static void check_after_backslash(struct reader *reader, const struct node *node) {
    if (is_access_rule(node->name) || rows_find(reader_rows, node->name))
        diag_add(reader->diag, node->pos,
                 "the comment above ends with \\, so httpd would take this %s for part of it; "
                 "remove the \\, or start this line with # too",
                 node->name);
}

/* Cuts off the '>' that must end the line, and any stray text after it. The section is then still
 * read, so one mistake gives one error. */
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
                         struct target *target) {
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
    if (target->skipped)
        search_line(reader, line, lines->pos, target->skipped);
    struct node *node = target->tail ? parse_line(reader, line, lines->pos) : NULL;
    if (node && !is_named(node, "<IfModule") && !is_named(node, "<IfDefine")) {
        append(target, node);
        read_block(reader, lines, name,
                   &(struct target){.tail = &node->children, .in_section = true});
    } else if (node && has_arguments(reader, node)) {
        read_conditional(reader, lines, name, node, target);
    } else {
        read_block(reader, lines, name, &(struct target){.skipped = target->skipped});
    }
}

/* True if the line closes `section`. A wrong name closes it too, so that one mistake gives one
 * error. */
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
                       struct target *target) {
    struct source_pos opened = lines->pos;
    bool closed = false;
    if (++reader->depth > MAX_DEPTH)
        give_up(reader, opened, "levels of sections and includes", MAX_DEPTH);
    for (char *line; !closed && !reader->gave_up && (line = lines_next(lines, reader->diag));) {
        if (strncmp(line, "</", 2) == 0) {
            closed = read_closing(reader, line, lines->pos, section, opened);
        } else if (line[0] == '<') {
            read_section(reader, lines, line, target);
        } else if (target->tail) {
            struct node *node = parse_line(reader, line, lines->pos);
            if (node && lines->follows_backslash)
                check_after_backslash(reader, node);
            if (node)
                read_directive(reader, node, target);
        } else if (target->skipped) {
            search_line(reader, line, lines->pos, target->skipped);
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

static bool read_file(struct reader *reader, const char *path, const char *display_name,
                      struct source_pos from, struct target *target) {
    struct document *document = reader->document;
    struct file_text *text = must(arena_alloc(&document->arena, sizeof *text));
    *text = (struct file_text){.includer = document->reading};
    document->reading = text;
    int error = buffer_read_file(&text->content, path, MAX_TOTAL_BYTES - reader->bytes);
    reader->bytes += text->content.size;
    if (error == -EFBIG)
        give_up(reader, from.file ? from : (struct source_pos){display_name, 0}, "bytes",
                MAX_TOTAL_BYTES);
    else if (error)
        diag_add(reader->diag, from, "cannot read %s: %s", path, strerror(-error));
    bool readable = !error && lines_open(&text->lines, display_name, &text->content, reader->diag);
    if (readable)
        read_block(reader, &text->lines, NULL, target);
    drop_innermost_text(document);
    return readable;
}

static bool read_path(struct reader *reader, const char *path, const char *display_name,
                      struct source_pos from, struct target *target) {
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
        read_matches(reader, glob_below(&reader->document->arena, path, "*"), from, target);
        if (target->tail)
            search_hidden_files(reader, path, from);
    } else {
        readable = read_file(reader, path, display_name, from, target);
    }
    reader->open = file.includer;
    return readable;
}

static bool read_text(struct reader *reader, const char *text, struct target *target) {
    struct buffer content = {.data = (char *)text, .size = strlen(text)};
    struct lines lines;
    bool readable = lines_open(&lines, reader->document->file, &content, reader->diag);
    if (readable)
        read_block(reader, &lines, NULL, target);
    lines_close(&lines);
    return readable;
}

/* The working folder may have been deleted since the server started. That is an error only if a
 * relative path needs the folder. */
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
        return read_text(&reader, source->text, &(struct target){.tail = &document->first});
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
                     &(struct target){.tail = &document->first});
}

void document_free(struct document *document) {
    while (document->reading)
        drop_innermost_text(document);
    buffer_free(&document->expanded);
    diag_free(&document->warnings);
    arena_release(&document->arena);
}
