/* eagerxs's main: parses the command line, then builds, installs, scaffolds or answers a query. */
#include "cli/xs/eagerxs.h"
#include "base/must.h"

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

/* Adds "./" before a leading '-' or '@', which the compiler would read as a flag or flag file. */
static const char *plain_path(struct invocation *xs, const char *path) {
    return path[0] == '-' || path[0] == '@' ? must(arena_format(&xs->arena, "./%s", path)) : path;
}

/* Blanks separate flags, as with apxs. So does a comma before a dash, except in a flag like -Wp,-DX
 * that is a list itself. */
static bool take_compiler_flags(struct invocation *xs, const char *text) {
    struct args args = {0};
    bool split = args_split(&args, &xs->arena, text);
    for (size_t i = 0; i < args.count; i++) {
        const char *word = args.items[i];
        for (const char *comma; (comma = strstr(word, ",-")); word = comma + 1) {
            if (strncmp(word, "-W", 2) == 0 && word[2] && word[3] == ',')
                break;
            args_add(&xs->compiler_flags, &xs->arena,
                     must(arena_copy(&xs->arena, word, (size_t)(comma - word))));
        }
        args_add(&xs->compiler_flags, &xs->arena, word);
    }
    return split;
}

static bool take_passed_flags(struct invocation *xs, const char *text) {
    if (strncmp(text, "c,", 2) == 0)
        return take_compiler_flags(xs, text + 2);
    if (strncmp(text, "l,", 2) != 0)
        return xs_fail("unknown flag -W%s; for the compiler, write -Wc,-W%s", text, text);
    /* apxs needs -Wl,-Wl,FLAG to reach the linker itself. */
    text += strncmp(text, "l,-Wl,", 6) == 0 ? 4 : 0;
    args_add(&xs->linker_flags, &xs->arena, must(arena_format(&xs->arena, "-W%s", text)));
    return true;
}

/* Also adds an absolute rpath, since the server runs in another folder and environment. */
static void take_library_folder(struct invocation *xs, const char *folder) {
    ARGS_ADD(&xs->linker_flags, &xs->arena, "-L", plain_path(xs, folder));
    char *real = realpath(folder, NULL);
    if (real && !strchr(real, ':')) /* ':' separates rpath entries */
        ARGS_ADD(&xs->linker_flags, &xs->arena, "-Xlinker",
                 must(arena_format(&xs->arena, "-rpath=%s", real)));
    free(real);
}

static bool take_flag(struct invocation *xs, int flag, const char *value) {
    struct arena *arena = &xs->arena;
    xs->activates |= flag == 'a';
    xs->compiles |= flag == 'c' || flag == FLAG_WATCH;
    xs->generates |= flag == 'g';
    xs->installs |= flag == 'i';
    xs->queries |= flag == 'q';
    xs->verbose |= flag == FLAG_VERBOSE;
    xs->watches |= flag == FLAG_WATCH;
    switch (flag) {
    case FLAG_OPERAND:
        args_add(&xs->operands, arena, plain_path(xs, value));
        return true;
    case 'n':
        xs->name = value;
        return is_module_name(value) ||
               xs_fail(
                   "a module's name is a letter, then up to 63 letters, digits and _; not \"%s\"",
                   value);
    case 'o':
        xs->output = plain_path(xs, value);
        return true;
    case 'f':
        xs->config.file = value;
        return true;
    case 'd':
        xs->config.root = value;
        return true;
    case 'r':
        xs->runtime_dir = value;
        return true;
    case 'I':
        args_add(&xs->include_folders, arena, plain_path(xs, value));
        return true;
    case 'D':
        args_add(&xs->macros, arena, value);
        return true;
    case 'L':
        take_library_folder(xs, value);
        return true;
    case 'l':
        ARGS_ADD(&xs->linker_flags, arena, "-l", value);
        return true;
    case 'p': /* pkg-config prints -pthread, which is always on */
        return strcmp(value, "thread") == 0 || xs_fail("unknown flag -p%s", value);
    case 'W':
        return take_passed_flags(xs, value);
    case 'S':
        return variables_set(xs, value);
    default:
        return flag != '?';
    }
}

static bool names_a_program(struct invocation *xs, enum xs_variable variable) {
    struct args args = {0};
    return args_split(&args, &xs->arena, xs->variables[variable]) &&
           (args.count > 0 || xs_fail("CC and CXX must not be empty"));
}

static bool check_flags(struct invocation *xs) {
    bool takes_files = xs->compiles || xs->installs;
    if (xs->activates && !xs->installs)
        return xs_fail("-a needs -i");
    if (xs->generates + xs->queries + takes_files != 1)
        return xs_fail("choose one of -g, -q, and -c or -i");
    if (xs->generates && (!xs->name || xs->operands.count > 0))
        return xs_fail("-g takes -n NAME, and no file");
    if (takes_files && xs->operands.count == 0)
        return xs_fail("no file is named");
    if (xs->output && !xs->compiles)
        return xs_fail("-o needs -c");
    if (xs->name && xs->installs && !xs->compiles && xs->operands.count > 1)
        return xs_fail("-n names one module, so install one file at a time");
    /* Else it would reload the machine's main server, which may know nothing of the module. */
    if (xs->watches && !xs->config.file && !xs->runtime_dir && !xs->installs)
        return xs_fail("--watch needs the config of the server to reload, by -f");
    return !xs->compiles || (names_a_program(xs, XS_CC) && names_a_program(xs, XS_CXX) &&
                             args_split(&(struct args){0}, &xs->arena, xs->variables[XS_CFLAGS]));
}

static void fill_in_defaults(struct invocation *xs) {
    xs->config.module_folder = xs->variables[XS_LIBEXECDIR];
    if (!xs->config.file)
        xs->config.file =
            must(arena_format(&xs->arena, "%s/eagerd.conf", xs->variables[XS_SYSCONFDIR]));
    if (xs->compiles && !xs->output) {
        const char *first = xs->operands.items[0], *dot = strrchr(first, '.');
        size_t size = dot && !strchr(dot, '/') ? (size_t)(dot - first) : strlen(first);
        xs->output = must(arena_format(&xs->arena, "%.*s.so", (int)size, first));
    }
    /* The compiler and its linker are found even if PATH has been narrowed. */
    const char *path = getenv("PATH");
    setenv("PATH",
           path && *path ? must(arena_format(&xs->arena, "%s:" _PATH_DEFPATH, path))
                         : _PATH_DEFPATH,
           1);
}

/* Returns an exit status, or -1 to go on. */
static int parse(struct invocation *xs, int count, char **arguments) {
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
        if (!take_flag(xs, flag, optarg))
            return EXIT_USAGE;
    }
    while (optind < count) /* after "--" */
        take_flag(xs, FLAG_OPERAND, arguments[optind++]);
    return check_flags(xs) ? -1 : EXIT_USAGE;
}

static bool make(const struct invocation *xs) {
    if (xs->compiles)
        return build_module(xs) && (!xs->installs || install_module(xs, xs->output));
    for (size_t i = 0; i < xs->operands.count; i++)
        if (!install_module(xs, xs->operands.items[i]))
            return false;
    return true;
}

static bool act(struct invocation *xs) {
    fill_in_defaults(xs);
    if (xs->watches)
        watch_sources(xs, make);
    if (xs->queries)
        return variables_print(xs);
    return xs->generates ? scaffold_write(xs) : make(xs);
}

int main(int count, char **arguments) {
    setvbuf(stdout, NULL, _IOLBF, 0); /* in order with the compiler's messages, also in a pipe */
    signal(SIGCHLD, SIG_DFL);         /* if it is ignored, a child leaves no status */
    struct invocation xs = {0};
    variables_find(&xs);
    int status = parse(&xs, count, arguments);
    if (status == EXIT_USAGE)
        fputs(count > 1 ? "eagerxs --help lists the flags\n" : USAGE, stderr);
    if (status < 0)
        status = act(&xs) ? EXIT_SUCCESS : EXIT_FAILURE;
    arena_release(&xs.arena);
    return status;
}
