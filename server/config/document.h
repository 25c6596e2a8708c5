/* A config file with its includes read, its variables replaced and its conditions decided. */
#pragma once

#include "base/arena.h"
#include "base/diagnostics.h"
#include "config/httpd_names.h"

/* A directive, or a section with the directives in it. */
struct node {
    struct source_pos pos;
    const char *name; /* as written; a section's starts with '<' */
    const char **words;
    size_t word_count;
    struct node *children, *next;
    /* An <IfModule !NAME> around it that holds only because eagerd lacks a module of httpd; or
     * NULL. A snapshot does not keep it. */
    const struct node *condition;
};

/* The first of that name, in any letter case, among `node` and those after it; or NULL. */
const struct node *node_find(const struct node *node, const char *name);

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
