/* Compiles and links in a scratch folder beside the output, which a rename then replaces.
 *
 * A module leaves the eg_ functions undefined, so the linker cannot simply refuse undefined
 * symbols. It therefore links twice. The first result is thrown away: it must have none, and gets
 * the eg_ functions from the test kit's library. */
#include "base/files.h"
#include "base/list.h"
#include "base/must.h"
#include "cli/xs/job.h"
#include "cli/xs/output.h"

#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

struct build {
    const struct job *job;
    struct arena arena;
    char *scratch;
    struct words objects;
    bool has_cxx;
};

static bool ends_in(const char *file, const char *const *endings) {
    const char *dot = strrchr(file, '.');
    for (; dot && *endings; endings++)
        if (strcmp(dot, *endings) == 0)
            return true;
    return false;
}

static bool is_cxx(const char *file) {
    return ends_in(file, (const char *[]){".cc", ".cpp", ".cxx", ".C", NULL});
}

static void add_compiler(const struct job *job, bool cxx, struct words *command,
                         struct arena *arena) {
    words_split(command, arena, job->variables.of[cxx ? XS_CXX : XS_CC]);
    words_split(command, arena, job->variables.of[XS_CFLAGS]);
    if (cxx)
        words_add(command, arena, "-std=c++20");
    words_add_all(command, arena, job->compiler_flags.items, job->compiler_flags.count);
}

bool build_begin_command(const struct job *job, const char *source, struct words *command,
                         struct arena *arena) {
    if (!is_cxx(source) && !ends_in(source, (const char *[]){".c", NULL}))
        return false;
    add_compiler(job, is_cxx(source), command, arena);
    for (size_t i = 0; i < job->macros.count; i++)
        WORDS_ADD(command, arena, "-D", job->macros.items[i]);
    for (size_t i = 0; i < job->include_folders.count; i++)
        WORDS_ADD(command, arena, "-I", job->include_folders.items[i]);
    WORDS_ADD(command, arena, "-I", job->variables.of[XS_INCLUDEDIR], source);
    return true;
}

static bool compile(struct build *build, const char *file) {
    struct arena *arena = &build->arena;
    struct words command = {0};
    if (!build_begin_command(build->job, file, &command, arena)) {
        words_add(&build->objects, arena, file);
        return true;
    }
    /* The linker's messages show the name, and the number keeps two of one name apart. */
    const char *slash = strrchr(file, '/');
    const char *object = must(arena_format(arena, "%s/%zu-%s.o", build->scratch,
                                           build->objects.count + 1, slash ? slash + 1 : file));
    words_add(&build->objects, arena, object);
    build->has_cxx |= is_cxx(file);
    WORDS_ADD(&command, arena, "-c", "-o", object);
    return command_run(&command, build->job->verbose);
}

static bool link_objects(struct build *build, const char *output, const char *api) {
    const struct job *job = build->job;
    struct arena *arena = &build->arena;
    struct words command = {0};
    add_compiler(job, build->has_cxx, &command, arena);
    WORDS_ADD(&command, arena, "-shared", "-o", output);
    words_add_all(&command, arena, build->objects.items, build->objects.count);
    if (api)
        WORDS_ADD(&command, arena, "-Wl,-z,defs", api);
    words_add_all(&command, arena, job->linker_flags.items, job->linker_flags.count);
    return command_run(&command, build->job->verbose);
}

static bool build_in_scratch(struct build *build) {
    const struct job *job = build->job;
    const char *draft = must(arena_format(&build->arena, "%s/module.so", build->scratch));
    const char *api =
        must(arena_format(&build->arena, "%s/libeagerd-test.so", job->variables.of[XS_LIBDIR]));
    if (access(api, R_OK) != 0)
        return xs_fail("cannot read %s: %s; eagerxs works once `make install` has run", api,
                       strerror(errno));
    for (size_t i = 0; i < job->operands.count; i++)
        if (!compile(build, job->operands.items[i]))
            return false;
    if (!link_objects(build, draft, api))
        return xs_fail("the link failed; a function that is undefined needs its library, by -l");
    if (!link_objects(build, draft, NULL))
        return false;
    return rename(draft, job->output) == 0 ||
           xs_fail("cannot write %s: %s", job->output, strerror(errno));
}

static bool may_replace_output(const struct job *job) {
    struct stat output;
    if (stat(job->output, &output) != 0)
        return true;
    if (!S_ISREG(output.st_mode))
        return xs_fail("the output %s is not a regular file", job->output);
    for (size_t i = 0; i < job->operands.count; i++)
        if (is_same_file(job->operands.items[i], job->output))
            return xs_fail("the output %s is an input too; name another with -o", job->output);
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

bool build_module(const struct job *job) {
    if (!may_replace_output(job))
        return false;
    /* These wait until the scratch folder is gone. A terminal's also reach the compiler. */
    static const int ENDINGS[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    sigset_t endings, before;
    sigemptyset(&endings);
    for (size_t i = 0; i < array_length(ENDINGS); i++)
        sigaddset(&endings, ENDINGS[i]);
    sigprocmask(SIG_BLOCK, &endings, &before);

    struct build build = {.job = job};
    const char *folder = dirname(must(arena_string(&build.arena, job->output)));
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
    return built || xs_fail("%s was not built", job->output);
}
