/* eagerd's main: parses the command line, and runs the supervisor, a check or a child process. */
#include "cli/ctl/call.h"
#include "config/build/features.h"
#include "config/syntax/source.h"
#include "front/process.h"
#include "generation/helper_process.h"
#include "generation/single_process.h"
#include "generation/supervised.h"
#include "ipc/protocol.h"
#include "os/process.h"
#include "servlet/lifecycle.h"
#include "servlet/loader/declarations.h"
#include "supervisor/supervisor.h"
#include "tls/contexts.h"
#include "trace/tracer.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

static const char USAGE[] =
    "Usage: eagerd [-f FILE] [-d FOLDER] [-D NAME]... [-k VERB | -X | -t | -M | -S | -L | -v | "
    "-V]\n"
    "  -f FILE    the config file (default: " DEFAULT_CONFIG ")\n"
    "  -d FOLDER  the first ServerRoot (default: the config file's folder)\n"
    "  -D NAME    defines a name for <IfDefine>\n"
    "  -k VERB    start: detaches, and returns once serving; graceful or restart: reloads;\n"
    "             graceful-stop: drains and stops; stop: stops at once\n"
    "  -X         runs as one process, for gdb and valgrind\n"
    "  -t         checks the config and loads its modules, without running them\n"
    "  -M         the same, and lists the modules\n"
    "  -S         the same, and lists the virtual hosts\n"
    "  -L         lists the directives; with -f, those of its modules too\n"
    "  -v, -V     shows the version; -V adds how it was built\n";

enum {
    EXIT_USAGE = 2
};

static void print_version(bool in_full) {
    puts("Server version: eagerd/" PACKAGE_VERSION);
    if (in_full)
        printf("Module ABI:     %d.%d\nCompiler:       %s\nlibuv:          %s\n"
               "Config file:    " DEFAULT_CONFIG "\nModule folder:  " MODULE_FOLDER "\n",
               EG_ABI_MAJOR, EG_ABI_MINOR, __VERSION__, uv_version_string());
}

static void print_warnings(const struct diagnostics *warnings) {
    for (const char *at = warnings->lines.data; at && *at; at += strcspn(at, "\n") + 1)
        fprintf(stderr, "warning: %.*s\n", (int)strcspn(at, "\n"), at);
}

static void print_host(const struct host_config *host, bool is_default) {
    printf("    %s %s (%s:%u)\n", is_default ? "default server" : "namevhost",
           host->name.text ? host->name.text : "without a name", host->pos.file, host->pos.line);
    for (size_t i = 0; i < host->alias_count; i++)
        printf("        %salias %s\n", strpbrk(host->aliases[i].text, "*?") ? "wild " : "",
               host->aliases[i].text);
}

/* For -S: lists each address with its hosts, in the order in which their names are tried. */
static void print_hosts(const struct config *config) {
    puts("VirtualHost configuration:");
    for (size_t i = 1; i < config->group_count; i++) {
        const struct host_group *group = &config->groups[i];
        char memory[HOST_ADDRESS_BYTES];
        struct text address = TEXT_IN(memory);
        host_address_print(&address, &group->address);
        puts(text_end(&address));
        for (size_t j = 0; j < group->host_count; j++)
            print_host(group->hosts[j], j == 0);
    }
    printf("Main server: %s\n", config->hosts[0].canonical_name);
}

/* The modules are tried even if the config has errors, so that one run shows them all. */
static void check(const struct config *config, int action, struct diagnostics *diag) {
    struct site site = {.config = config, .is_a_check = action != 'L'};
    struct tls_contexts tls = {0};
    if (action != 'L')
        tls_contexts_load(&tls, config, diag);
    tls_contexts_warn_of_expiry(&tls);
    tls_contexts_free(&tls);
    site_load(&site, diag);
    if (diag->count == 0)
        print_warnings(&config->warnings);
    if (action == 'L') {
        for (size_t i = 0; i < config->module_count; i++) {
            declarations_print(&site.modules[i]);
            bindings_print_types(&site.modules[i]);
        }
    } else if (diag->count == 0 && action == 'M') {
        puts("Loaded Modules:");
        for (size_t i = 0; i < config->module_count; i++)
            printf(" %s_module (shared) %s\n", site.modules[i].descriptor->name,
                   config->modules[i].path);
    } else if (diag->count == 0 && action == 'S') {
        print_hosts(config);
    } else if (diag->count == 0) {
        fputs("Syntax OK\n", stderr);
    }
    site_close(&site);
}

static int print_errors(struct diagnostics *diag) {
    bool failed = diag->count > 0;
    if (diag->lines.data)
        fputs(diag->lines.data, stderr);
    diag_free(diag);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_in_this_process(const struct document_source *source, int action) {
    struct diagnostics diag = {0};
    struct document document;
    if (document_read(&document, source, &diag)) {
        struct config config;
        config_build(&config, &document, &diag);
        if (action != 'X')
            check(&config, action, &diag);
        else if (diag.count == 0)
            single_run(&config, &diag);
        config_free(&config);
    }
    document_free(&document);
    return print_errors(&diag);
}

static int supervise(const struct document_source *source, bool detach) {
    struct diagnostics diag = {0};
    supervisor_run(source, detach, &diag);
    return print_errors(&diag);
}

static int run_verb(const struct document_source *source, const char *verb) {
    bool reloads = strcmp(verb, "graceful") == 0 || strcmp(verb, "restart") == 0;
    if (strcmp(verb, "start") == 0)
        return supervise(source, true);
    if (!reloads && strcmp(verb, "stop") != 0 && strcmp(verb, "graceful-stop") != 0) {
        fprintf(stderr, "eagerd: unknown verb \"%s\" for -k\n%s", verb, USAGE);
        return EXIT_USAGE;
    }
    char *folder = control_find_folder(source);
    bool done = folder && (reloads ? control_reload(folder)
                                   : control_stop(folder, strcmp(verb, "stop") == 0));
    free(folder);
    return done ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int act(const struct document_source *source, int action, const char *verb) {
    switch (action) {
    case '?':
        fputs(USAGE, stderr);
        return EXIT_USAGE;
    case 'h':
        fputs(USAGE, stdout);
        return EXIT_SUCCESS;
    case 'L':
        directives_print();
        return source->is_named ? run_in_this_process(source, action) : EXIT_SUCCESS;
    case 'v':
    case 'V':
        print_version(action == 'V');
        return EXIT_SUCCESS;
    case 'k':
        return run_verb(source, verb);
    case 0:
        return supervise(source, false);
    default:
        return run_in_this_process(source, action);
    }
}

/* Of two actions, the one that does less wins, so that adding -t to any command is safe. */
static int safer_action(int a, int b) {
    static const char ORDER[] = "?hVvLMStXk";
    return strchr(ORDER, a) < strchr(ORDER, b) ? a : b;
}

int main(int count, char **arguments) {
    static const struct option long_options[] = {
        {"help", no_argument, NULL, 'h'}, {"version", no_argument, NULL, 'v'}, {0}};
    process_prepare();
    if (count == 3 && strcmp(arguments[1], FRONT_FLAG) == 0)
        return front_process_main(arguments[2]);
    if (count == 3 && strcmp(arguments[1], GENERATION_FLAG) == 0)
        return supervised_main(arguments[2]);
    if (count == 2 && strcmp(arguments[1], TRACER_FLAG) == 0)
        tracer_main();
    if (count == 2 && strcmp(arguments[1], NOTIFIER_FLAG) == 0)
        notifier_process_main();
    if (count == 2 && strcmp(arguments[1], WATCHER_FLAG) == 0)
        watcher_process_main();

    struct document_source source = source_default(count);
    const char *verb = "";
    int action = 0;
    for (int flag;
         (flag = getopt_long(count, arguments, "f:d:D:k:XtMSLvVh", long_options, NULL)) > 0;) {
        if (!source_take_flag(&source, flag, optarg))
            action = safer_action(action, flag);
        if (flag == 'k')
            verb = optarg;
    }
    if (action != '?' && optind < count) {
        fprintf(stderr,
                "eagerd: unexpected argument \"%s\"; a config file needs -f, and a verb -k\n",
                arguments[optind]);
        action = '?';
    } else if (action == 'X' && *verb) {
        fputs("eagerd: -X stays in the foreground, so it takes no -k\n", stderr);
        action = '?';
    }
    int status = act(&source, action, verb);
    free(source.defines);
    return status;
}
