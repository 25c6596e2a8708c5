/* --watch: rebuilds and reloads on each save. It polls the files by name, ten times a second.
 * Unlike inotify, that needs no special case for a rename over a file, a link, a folder that is
 * replaced, or a mount from another machine. */
#include "base/files.h"
#include "base/must.h"
#include "cli/ctl/call.h"
#include "cli/xs/eagerxs.h"

#include <libgen.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    INTERVAL_MS = 100
};

struct watched {
    const char *path;
    struct stat seen; /* all zero while it is missing */
};

/* A file is never removed from the list, since a broken source's includes cannot be known. */
struct watch {
    struct invocation *xs;
    struct watched *files;
    size_t count;
};

static bool has_file_changed(struct watched *file) {
    struct stat now, before = file->seen;
    file->seen = stat(file->path, &now) == 0 ? now : (struct stat){0};
    return file->seen.st_ino != before.st_ino || file->seen.st_size != before.st_size ||
           file->seen.st_ctim.tv_sec != before.st_ctim.tv_sec ||
           file->seen.st_ctim.tv_nsec != before.st_ctim.tv_nsec;
}

static void add(struct watch *watch, const char *path) {
    struct arena *arena = &watch->xs->arena;
    for (size_t i = 0; i < watch->count; i++)
        if (strcmp(watch->files[i].path, path) == 0)
            return;
    struct watched *file = ARENA_ADD(arena, watch->files, watch->count);
    file->path = must(arena_string(arena, path));
    has_file_changed(file);
}

/* ---- What the sources include ---- */

/* The words of a rule that the compiler wrote for make, without its target. */
static struct args prerequisites(const char *rule, struct arena *arena) {
    struct args args = {0};
    char *out = must(arena_zalloc(arena, strlen(rule) + 1)), *word = out;
    for (const char *at = rule + strcspn(rule, " "); *at; at++) {
        if ((at[0] == '\\' && (at[1] == ' ' || at[1] == '#')) || (at[0] == '$' && at[1] == '$')) {
            *out++ = *++at;
        } else if (*at != ' ' && *at != '\n' && strncmp(at, "\\\n", 2) != 0) {
            *out++ = *at;
        } else if (out > word) {
            args_add(&args, arena, word);
            word = ++out;
        }
    }
    return args;
}

/* A header that has yet to be written is listed as it was included, so it is watched for in every
 * folder where it could be found. */
static void add_listed(struct watch *watch, const struct args *files, struct arena *arena) {
    const struct args *folders = &watch->xs->include_folders;
    for (size_t i = 0; i < files->count; i++) {
        const char *file = files->items[i];
        bool missing = access(file, F_OK) != 0;
        add(watch, file);
        for (size_t j = 0; missing && j < folders->count; j++)
            add(watch, path_resolve(arena, folders->items[j], file));
        for (size_t j = 0; missing && j < i; j++)
            add(watch,
                path_resolve(arena, dirname(must(arena_string(arena, files->items[j]))), file));
    }
}

static void add_headers_of(struct watch *watch, const char *source) {
    struct arena arena = {0};
    struct args command = {0};
    struct buffer rule = {0};
    if (build_begin_command(watch->xs, source, &command, &arena)) {
        ARGS_ADD(&command, &arena, "-MM", "-MG", "-MT", "module");
        command_read(&command, &rule);
        struct args files = prerequisites(rule.data ? rule.data : "", &arena);
        add_listed(watch, &files, &arena);
    }
    buffer_free(&rule);
    arena_release(&arena);
}

/* ---- The cycle ---- */

static bool has_changed(struct watch *watch) {
    poll(NULL, 0, INTERVAL_MS);
    bool changed = false;
    for (size_t i = 0; i < watch->count; i++)
        changed |= has_file_changed(&watch->files[i]);
    return changed;
}

static void reload(const struct invocation *xs) {
    char *folder =
        xs->runtime_dir ? must(strdup(xs->runtime_dir)) : control_find_folder(&xs->config);
    if (folder)
        control_reload(folder);
    free(folder);
}

void watch_sources(struct invocation *xs, bool (*make)(const struct invocation *xs)) {
    struct watch watch = {.xs = xs};
    add(&watch, xs->config.file);
    for (size_t i = 0; i < xs->operands.count; i++)
        add(&watch, xs->operands.items[i]);
    for (;;) {
        /* Each file is looked at before the build reads it, so a save during one is noticed. */
        for (size_t i = 0; i < xs->operands.count; i++)
            add_headers_of(&watch, xs->operands.items[i]);
        if (make(xs))
            reload(xs);
        else
            xs_fail("nothing was reloaded");
        puts("waiting for a change");
        while (!has_changed(&watch))
            continue;
        while (has_changed(&watch)) /* a save can take several steps */
            continue;
    }
}
