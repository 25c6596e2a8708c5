/* A config file with its includes read, its variables replaced and its conditions decided. */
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
    bool is_snapshot; /* a generation's copy: its listeners are open already */
    bool is_text;     /* a test's, which needs no listener */

    /* The reader's, and empty once it has finished. */
    struct file_text *reading;
    struct buffer expanded;
};

/* What the command line says. */
struct document_source {
    const char *file;
    const char *text; /* if not NULL, it is read in place of the file */
    bool is_named;    /* by -f */
    const char *root; /* -d, or NULL */
    const char **defines;
    size_t define_count;
    const char *module_folder; /* the default for ${EAGERD_MODULES} */
};

/* Reads all that it can and reports the rest. False only if the main file cannot be found or read.
 * The document needs freeing either way. */
bool document_read(struct document *document, const struct document_source *source,
                   struct diagnostics *diag);
void document_free(struct document *document);

/* The directives that steer the reading itself. document.c obeys them, and no node keeps them. */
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
