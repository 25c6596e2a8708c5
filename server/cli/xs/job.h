/* What eagerxs has been asked to do, and the steps that do it. A step that fails has said why. */
#pragma once

#include "cli/xs/command.h"
#include "cli/xs/variables.h"
#include "config/syntax/document.h"

struct job {
    struct arena arena; /* holds all below */
    struct xs_variables variables;
    bool compiles, installs, activates, watches, generates, queries, verbose;
    const char *name;              /* -n, or NULL */
    const char *output;            /* what -c makes */
    const char *runtime_dir;       /* -r, or NULL */
    struct document_source config; /* -f and -d */
    struct words operands;
    struct words include_folders; /* -I */
    struct words macros;          /* -D */
    struct words compiler_flags;  /* -Wc, which the link gets too */
    struct words linker_flags;    /* -L, -l and -Wl, in their order */
};

/* Whether it can be the NAME of EG_MODULE, of a folder and of a make target. */
bool is_module_name(const char *name);

/* Replaces the output in one step, or leaves it alone. */
bool build_module(const struct job *job);

/* The compiler and its flags for `source`. False if that is for the linker alone. */
bool build_begin_command(const struct job *job, const char *source, struct words *command,
                         struct arena *arena);

/* Copies the file to the module folder, and with -a has the config load it. */
bool install_module(const struct job *job, const char *file);

/* Sees that the config loads the module `name` from `path`, which is absolute. */
bool activate_module(const struct job *job, const char *name, const char *path,
                     struct arena *arena);

bool scaffold_write(struct job *job);

/* Calls `make` now and after each save, and reloads the server when it succeeds. */
_Noreturn void watch_sources(struct job *job, bool (*make)(const struct job *job));
