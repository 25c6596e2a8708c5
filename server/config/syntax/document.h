/* A document: a config file as a tree of nodes, with includes read, variables expanded and
 * conditions evaluated. */
#pragma once

#include "base/arena.h"
#include "config/schema/directive.h"
#include "config/syntax/httpd_names.h"

struct document {
    struct arena arena; /* holds the nodes and the strings */
    const char *file;   /* the main file, as the user named it */
    const char *path;   /* the same, absolute; NULL for a snapshot or a text */
    const char *root;   /* ServerRoot, absolute */
    struct node *first;
    struct diagnostics warnings;
    bool is_snapshot; /* a generation's copy, whose listeners are already open */
    bool is_text;     /* given as text by a test, so it needs no Listen */

    /* Used only while reading; empty afterwards. */
    struct file_text *reading;
    struct buffer expanded;
};

/* Where to read the config from, as given on the command line. */
struct document_source {
    const char *file;
    const char *text; /* if not NULL, it is read in place of the file */
    bool is_named;    /* `file` was given by -f */
    const char *root; /* -d, or NULL */
    const char **defines;
    size_t define_count;
    const char *module_folder; /* the default for ${EAGERD_MODULES} */
};

/* Reads as much as possible, and adds each error to `diag`. Returns false only if the main file
 * cannot be found or read. Call document_free in either case. */
bool document_read(struct document *document, const struct document_source *source,
                   struct diagnostics *diag);
void document_free(struct document *document);

/* The directives that control reading. document.c executes them, so they leave no node in the
 * tree. */
/* clang-format off */
static const struct directive reader_rows[] = {
    {.name = "Include", .syntax = "PATH", .contexts = IN_ANY,
     .help = "Reads a file, a folder, or the files that match a wildcard"},
    {.name = "IncludeOptional", .syntax = "PATH", .contexts = IN_ANY,
     .help = "Like Include, but there may be no such file"},
    {.name = "Define", .syntax = "NAME [VALUE]", .contexts = IN_ANY, .optional_words = 1,
     .help = "Defines a name for <IfDefine> and, with a value, for ${NAME}"},
    {.name = "UnDefine", .syntax = "NAME", .contexts = IN_ANY,
     .help = "Undoes a Define or a -D"},
    {.name = "<IfDefine", .syntax = "[!]NAME", .contexts = IN_ANY,
     .help = "Applies its content if the name is defined"},
    {.name = "<IfModule", .syntax = "[!]NAME", .contexts = IN_ANY,
     .help = "Applies its content if a LoadModule above has that name, or replaces that module"},
    {.name = "ServerRoot", .syntax = "FOLDER", .contexts = IN_SERVER,
     .derived = "the config file's folder",
     .help = "Where relative paths start"},
    {0},
};
/* clang-format on */
