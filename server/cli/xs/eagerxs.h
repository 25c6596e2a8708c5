/* What the files of eagerxs share. A function that fails prints why. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "config/syntax/document.h"

#include <sys/stat.h>

/* ---- output.c: error messages, and whole files ---- */

/* Prints a line on standard error. Always returns false, for `return xs_fail(...)`. */
bool xs_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reads up to 1 GiB. `content` needs freeing either way. */
bool xs_read(struct buffer *content, const char *path);

/* Replaces the file atomically. The new file gets the mode and owner of `like`, in which -1 means
 * the caller's own user or group. */
bool xs_replace(const char *path, const struct buffer *content, const struct stat *like);

/* ---- command.c: argument lists, which run as programs without a shell ---- */

/* A zeroed struct is an empty list. The strings are not copied. */
struct args {
    const char **items;
    size_t count;
};

void args_add(struct args *args, struct arena *arena, const char *word);
void args_add_all(struct args *args, struct arena *arena, const char *const *items, size_t count);

#define ARGS_ADD(args, arena, ...)                                                                 \
    args_add_all(args, arena, (const char *[]){__VA_ARGS__},                                       \
                 sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))

/* Splits `text` at blanks outside quotes, and adds the words. On failure it prints why. */
bool args_split(struct args *args, struct arena *arena, const char *text);

/* Runs the command and waits; true if it exits with 0. With `echo`, prints the command first. */
bool command_run(const struct args *command, bool echo);

/* Runs the command and collects its standard output, even if it fails. Discards standard error. */
void command_read(const struct args *command, struct buffer *output);

/* ---- The parsed command line, and the steps that carry it out ---- */

/* What eagerxs knows of its installation: -q shows these, and -S changes them. */
enum xs_variable {
    XS_CC,
    XS_CXX,
    XS_CFLAGS,
    XS_TARGET,
    XS_VERSION,
    XS_PREFIX, /* from here on, folders */
    XS_BINDIR,
    XS_SBINDIR,
    XS_INCLUDEDIR,
    XS_LIBDIR,
    XS_LIBEXECDIR,
    XS_SYSCONFDIR,
    XS_DATADIR,
    XS_VARIABLE_COUNT
};

struct invocation {
    struct arena arena; /* holds all below */
    const char *variables[XS_VARIABLE_COUNT];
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

void variables_find(struct invocation *xs);
/* `assignment` is "NAME=value". */
bool variables_set(struct invocation *xs, const char *assignment);
/* Prints those that the operands name, or else all. */
bool variables_print(const struct invocation *xs);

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
