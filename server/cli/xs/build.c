/* Compiles and links in a scratch folder beside the output, which a rename then replaces.
 *
 * A module leaves the eg_ functions undefined, so the linker cannot simply refuse undefined
 * symbols. So this file links twice. The first link is only a check: it refuses undefined symbols,
 * and gets the eg_ functions from the test kit's library. */
#include "base/files.h"
#include "base/list.h"
#include "base/must.h"
#include "cli/xs/eagerxs.h"

#include <errno.h>
#include <fnmatch.h>
#include <ftw.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

struct build {
    const struct invocation *xs;
    struct arena arena;
    char *scratch;
    struct args objects;
    bool has_cxx;
};

static bool is_cxx(const char *file) {
    return fnmatch("*.@(cc|cpp|cxx|C)", file, FNM_EXTMATCH) == 0;
}

static void add_compiler(const struct invocation *xs, bool cxx, struct args *command,
                         struct arena *arena) {
    args_split(command, arena, xs->variables[cxx ? XS_CXX : XS_CC]);
    args_split(command, arena, xs->variables[XS_CFLAGS]);
    if (cxx)
        args_add(command, arena, "-std=c++20");
    args_add_all(command, arena, xs->compiler_flags.items, xs->compiler_flags.count);
}

bool build_begin_command(const struct invocation *xs, const char *source, struct args *command,
                         struct arena *arena) {
    if (!is_cxx(source) && fnmatch("*.c", source, 0) != 0)
        return false;
    add_compiler(xs, is_cxx(source), command, arena);
    for (size_t i = 0; i < xs->macros.count; i++)
        ARGS_ADD(command, arena, "-D", xs->macros.items[i]);
    for (size_t i = 0; i < xs->include_folders.count; i++)
        ARGS_ADD(command, arena, "-I", xs->include_folders.items[i]);
    ARGS_ADD(command, arena, "-I", xs->variables[XS_INCLUDEDIR], source);
    return true;
}

static bool compile(struct build *build, const char *file) {
    struct arena *arena = &build->arena;
    struct args command = {0};
    if (!build_begin_command(build->xs, file, &command, arena)) {
        args_add(&build->objects, arena, file);
        return true;
    }
    /* The name is for the linker's messages; the number separates sources with the same name. */
    const char *slash = strrchr(file, '/');
    const char *object = must(arena_format(arena, "%s/%zu-%s.o", build->scratch,
                                           build->objects.count + 1, slash ? slash + 1 : file));
    args_add(&build->objects, arena, object);
    build->has_cxx |= is_cxx(file);
    ARGS_ADD(&command, arena, "-c", "-o", object);
    return command_run(&command, build->xs->verbose);
}

static bool link_objects(struct build *build, const char *output, const char *api) {
    const struct invocation *xs = build->xs;
    struct arena *arena = &build->arena;
    struct args command = {0};
    add_compiler(xs, build->has_cxx, &command, arena);
    ARGS_ADD(&command, arena, "-shared", "-o", output);
    args_add_all(&command, arena, build->objects.items, build->objects.count);
    if (api)
        ARGS_ADD(&command, arena, "-Wl,-z,defs", api);
    args_add_all(&command, arena, xs->linker_flags.items, xs->linker_flags.count);
    return command_run(&command, build->xs->verbose);
}

static bool build_in_scratch(struct build *build) {
    const struct invocation *xs = build->xs;
    const char *temporary = must(arena_format(&build->arena, "%s/module.so", build->scratch));
    const char *api =
        must(arena_format(&build->arena, "%s/libeagerd-test.so", xs->variables[XS_LIBDIR]));
    if (access(api, R_OK) != 0)
        return xs_fail("cannot read %s: %s; eagerxs works once `make install` has run", api,
                       strerror(errno));
    for (size_t i = 0; i < xs->operands.count; i++)
        if (!compile(build, xs->operands.items[i]))
            return false;
    if (!link_objects(build, temporary, api))
        return xs_fail("the link failed; a function that is undefined needs its library, by -l");
    if (!link_objects(build, temporary, NULL))
        return false;
    return rename(temporary, xs->output) == 0 ||
           xs_fail("cannot write %s: %s", xs->output, strerror(errno));
}

static bool may_replace_output(const struct invocation *xs) {
    struct stat output;
    if (stat(xs->output, &output) != 0)
        return true;
    if (!S_ISREG(output.st_mode))
        return xs_fail("the output %s is not a regular file", xs->output);
    for (size_t i = 0; i < xs->operands.count; i++)
        if (is_same_file(xs->operands.items[i], xs->output))
            return xs_fail("the output %s is an input too; name another with -o", xs->output);
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

bool build_module(const struct invocation *xs) {
    if (!may_replace_output(xs))
        return false;
    /* Block these until the scratch folder is removed. Ctrl-C still reaches the compiler. */
    static const int FATAL_SIGNALS[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    sigset_t endings, before;
    sigemptyset(&endings);
    for (size_t i = 0; i < array_length(FATAL_SIGNALS); i++)
        sigaddset(&endings, FATAL_SIGNALS[i]);
    sigprocmask(SIG_BLOCK, &endings, &before);

    struct build build = {.xs = xs};
    const char *folder = dirname(must(arena_string(&build.arena, xs->output)));
    build.scratch = must(arena_format(&build.arena, "%s/.eagerxs-XXXXXX", folder));
    bool built = false;
    if (mkdtemp(build.scratch)) {
        built = build_in_scratch(&build);
        nftw(build.scratch, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    } else {
        xs_fail("cannot write in %s: %s", folder, strerror(errno));
    }
    arena_release(&build.arena);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return built || xs_fail("%s was not built", xs->output);
}
