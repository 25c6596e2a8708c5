/* eagerxs's command line. */
#include "base/must.h"
#include "cli/xs/job.h"
#include "cli/xs/output.h"

#include <getopt.h>
#include <paths.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static const char USAGE[] =
    "Usage: eagerxs -g -n NAME                     writes the folder NAME, with a new module\n"
    "       eagerxs -c [OPTION]... FILE...         builds a module\n"
    "       eagerxs -i [-a] [-n NAME] FILE.so...   installs one; -c -i does both\n"
    "       eagerxs --watch -f CONFIG [OPTION]... FILE...\n"
    "                                              builds and reloads on each save\n"
    "       eagerxs -q [VARIABLE]...               shows how eagerd is installed\n"
    "  -o FILE        the output (default: the first file, with .so)\n"
    "  -I FOLDER, -D NAME[=VALUE], -L FOLDER, -l LIBRARY\n"
    "                 as for cc\n"
    "  -Wc,FLAGS      more flags for the compiler\n"
    "  -Wl,FLAGS      more flags for the linker\n"
    "  -a             with -i, also gives the config a LoadModule line\n"
    "  -f CONFIG      the config for -a and --watch (default: SYSCONFDIR/eagerd.conf)\n"
    "  -d, -r FOLDER  its ServerRoot, and the RuntimeDir, as for eagerctl\n"
    "  -S NAME=VALUE  changes a variable of -q\n"
    "  --verbose      prints the compiler's commands\n";

enum {
    EXIT_USAGE = 2,
    FLAG_OPERAND = 1, /* getopt's */
    FLAG_WATCH = 256,
    FLAG_VERBOSE,
};

/* The compiler would take these for a flag, or for a file of flags. */
static const char *plain_path(struct job *job, const char *path) {
    return path[0] == '-' || path[0] == '@' ? must(arena_format(&job->arena, "./%s", path)) : path;
}

/* Blanks divide flags, as with apxs. So does a comma before a dash, except in a flag like -Wp,-DX
 * that is a list itself. */
static bool take_compiler_flags(struct job *job, const char *text) {
    struct words words = {0};
    bool split = words_split(&words, &job->arena, text);
    for (size_t i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        for (const char *comma; (comma = strstr(word, ",-")); word = comma + 1) {
            if (strncmp(word, "-W", 2) == 0 && word[2] && word[3] == ',')
                break;
            words_add(&job->compiler_flags, &job->arena,
                      must(arena_copy(&job->arena, word, (size_t)(comma - word))));
        }
        words_add(&job->compiler_flags, &job->arena, word);
    }
    return split;
}

static bool take_passed_flags(struct job *job, const char *text) {
    if (strncmp(text, "c,", 2) == 0)
        return take_compiler_flags(job, text + 2);
    if (strncmp(text, "l,", 2) != 0)
        return xs_fail("unknown flag -W%s; for the compiler, write -Wc,-W%s", text, text);
    /* apxs needs -Wl,-Wl,FLAG to reach the linker itself. */
    text += strncmp(text, "l,-Wl,", 6) == 0 ? 4 : 0;
    words_add(&job->linker_flags, &job->arena, must(arena_format(&job->arena, "-W%s", text)));
    return true;
}

/* The server must find the library again, from another folder and with its own environment. */
static void take_library_folder(struct job *job, const char *folder) {
    WORDS_ADD(&job->linker_flags, &job->arena, "-L", plain_path(job, folder));
    char *real = realpath(folder, NULL);
    if (real && !strchr(real, ':')) /* which would divide it in two */
        WORDS_ADD(&job->linker_flags, &job->arena, "-Xlinker",
                  must(arena_format(&job->arena, "-rpath=%s", real)));
    free(real);
}

static bool take_flag(struct job *job, int flag, const char *value) {
    struct arena *arena = &job->arena;
    job->activates |= flag == 'a';
    job->compiles |= flag == 'c' || flag == FLAG_WATCH;
    job->generates |= flag == 'g';
    job->installs |= flag == 'i';
    job->queries |= flag == 'q';
    job->verbose |= flag == FLAG_VERBOSE;
    job->watches |= flag == FLAG_WATCH;
    switch (flag) {
    case FLAG_OPERAND:
        words_add(&job->operands, arena, plain_path(job, value));
        return true;
    case 'n':
        job->name = value;
        return is_module_name(value) ||
               xs_fail(
                   "a module's name is a letter, then up to 63 letters, digits and _; not \"%s\"",
                   value);
    case 'o':
        job->output = plain_path(job, value);
        return true;
    case 'f':
        job->config.file = value;
        return true;
    case 'd':
        job->config.root = value;
        return true;
    case 'r':
        job->runtime_dir = value;
        return true;
    case 'I':
        words_add(&job->include_folders, arena, plain_path(job, value));
        return true;
    case 'D':
        words_add(&job->macros, arena, value);
        return true;
    case 'L':
        take_library_folder(job, value);
        return true;
    case 'l':
        WORDS_ADD(&job->linker_flags, arena, "-l", value);
        return true;
    case 'p': /* pkg-config prints -pthread, which is always on */
        return strcmp(value, "thread") == 0 || xs_fail("unknown flag -p%s", value);
    case 'W':
        return take_passed_flags(job, value);
    case 'S':
        return xs_variables_set(&job->variables, arena, value);
    default:
        return flag != '?';
    }
}

static bool names_a_program(struct job *job, enum xs_variable variable) {
    struct words words = {0};
    return words_split(&words, &job->arena, job->variables.of[variable]) &&
           (words.count > 0 || xs_fail("CC and CXX must not be empty"));
}

static bool makes_sense(struct job *job) {
    bool takes_files = job->compiles || job->installs;
    if (job->activates && !job->installs)
        return xs_fail("-a needs -i");
    if (job->generates + job->queries + takes_files != 1)
        return xs_fail("choose one of -g, -q, and -c or -i");
    if (job->generates && (!job->name || job->operands.count > 0))
        return xs_fail("-g takes -n NAME, and no file");
    if (takes_files && job->operands.count == 0)
        return xs_fail("no file is named");
    if (job->output && !job->compiles)
        return xs_fail("-o needs -c");
    if (job->name && job->installs && !job->compiles && job->operands.count > 1)
        return xs_fail("-n names one module, so install one file at a time");
    /* Else it would reload the machine's main server, which may know nothing of the module. */
    if (job->watches && !job->config.file && !job->runtime_dir && !job->installs)
        return xs_fail("--watch needs the config of the server to reload, by -f");
    return !job->compiles ||
           (names_a_program(job, XS_CC) && names_a_program(job, XS_CXX) &&
            words_split(&(struct words){0}, &job->arena, job->variables.of[XS_CFLAGS]));
}

static void fill_in_defaults(struct job *job) {
    job->config.module_folder = job->variables.of[XS_LIBEXECDIR];
    if (!job->config.file)
        job->config.file =
            must(arena_format(&job->arena, "%s/eagerd.conf", job->variables.of[XS_SYSCONFDIR]));
    if (job->compiles && !job->output) {
        const char *first = job->operands.items[0], *dot = strrchr(first, '.');
        size_t size = dot && !strchr(dot, '/') ? (size_t)(dot - first) : strlen(first);
        job->output = must(arena_format(&job->arena, "%.*s.so", (int)size, first));
    }
    /* The compiler and its linker are found even if PATH has been narrowed. */
    const char *path = getenv("PATH");
    setenv("PATH",
           path && *path ? must(arena_format(&job->arena, "%s:" _PATH_DEFPATH, path))
                         : _PATH_DEFPATH,
           1);
}

/* Returns an exit status, or -1 to go on. */
static int parse(struct job *job, int count, char **arguments) {
    static const struct option long_options[] = {{"watch", no_argument, NULL, FLAG_WATCH},
                                                 {"verbose", no_argument, NULL, FLAG_VERBOSE},
                                                 {"help", no_argument, NULL, 'h'},
                                                 {"version", no_argument, NULL, 'v'},
                                                 {0}};
    static const char FLAGS[] = "-acgiqhvn:o:f:d:r:I:D:L:l:p:W:S:";
    for (int flag; (flag = getopt_long(count, arguments, FLAGS, long_options, NULL)) > 0;) {
        if (flag == 'h' || flag == 'v') {
            fputs(flag == 'h' ? USAGE : "eagerxs " PACKAGE_VERSION "\n", stdout);
            return EXIT_SUCCESS;
        }
        if (!take_flag(job, flag, optarg))
            return EXIT_USAGE;
    }
    while (optind < count) /* after "--" */
        take_flag(job, FLAG_OPERAND, arguments[optind++]);
    return makes_sense(job) ? -1 : EXIT_USAGE;
}

static bool make(const struct job *job) {
    if (job->compiles)
        return build_module(job) && (!job->installs || install_module(job, job->output));
    for (size_t i = 0; i < job->operands.count; i++)
        if (!install_module(job, job->operands.items[i]))
            return false;
    return true;
}

static bool act(struct job *job) {
    fill_in_defaults(job);
    if (job->watches)
        watch_sources(job, make);
    if (job->queries)
        return xs_variables_print(&job->variables, &job->operands);
    return job->generates ? scaffold_write(job) : make(job);
}

int main(int count, char **arguments) {
    setvbuf(stdout, NULL, _IOLBF, 0); /* in order with the compiler's messages, also in a pipe */
    signal(SIGCHLD, SIG_DFL);         /* if it is ignored, a child leaves no status */
    struct job job = {0};
    xs_variables_find(&job.variables, &job.arena);
    int status = parse(&job, count, arguments);
    if (status == EXIT_USAGE)
        fputs(count > 1 ? "eagerxs --help lists the flags\n" : USAGE, stderr);
    if (status < 0)
        status = act(&job) ? EXIT_SUCCESS : EXIT_FAILURE;
    arena_release(&job.arena);
    return status;
}
