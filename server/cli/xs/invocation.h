/* eagerxs's parsed command line, and the steps that carry it out. A failing step prints why. */
#pragma once

#include "cli/xs/command.h"
#include "cli/xs/variables.h"
#include "config/syntax/document.h"

struct invocation {
    struct arena arena; /* holds all below */
    struct xs_variables variables;
    bool compiles, installs, activates, watches, generates, queries, verbose;
    const char *name;              /* -n, or NULL */
    const char *output;            /* what -c makes */
    const char *runtime_dir;       /* -r, or NULL */
    struct document_source config; /* -f and -d */
    struct args operands;
    struct args include_folders; /* -I */
    struct args macros;          /* -D */
    struct args compiler_flags;  /* -Wc; also passed when linking */
    struct args linker_flags;    /* -L, -l and -Wl, in their order */
};

/* Whether it can be the NAME of EG_MODULE, of a folder and of a make target. */
bool is_module_name(const char *name);

/* Compiles and links. The output file is replaced atomically, or not at all. */
bool build_module(const struct invocation *xs);

/* Adds the compiler and its flags for `source`. False if `source` is only for the linker. */
bool build_begin_command(const struct invocation *xs, const char *source, struct args *command,
                         struct arena *arena);

/* Copies the file to the module folder, and with -a has the config load it. */
bool install_module(const struct invocation *xs, const char *file);

/* Makes the config load the module `name` from `path`, which is absolute. */
bool activate_module(const struct invocation *xs, const char *name, const char *path,
                     struct arena *arena);

bool scaffold_write(struct invocation *xs);

/* Calls `make` now and after each save, and reloads the server when it succeeds. */
_Noreturn void watch_sources(struct invocation *xs, bool (*make)(const struct invocation *xs));
