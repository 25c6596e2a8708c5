/* eagerctl's main: parses the command line, sends one request and prints the result. */
#include "base/list.h"
#include "base/must.h"
#include "base/nearest.h"
#include "cli/ctl/call.h"
#include "cli/ctl/show.h"
#include "cli/ctl/top.h"
#include "config/syntax/source.h"
#include "eagerd.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

static const char USAGE[] =
    "Usage: eagerctl [-f FILE] [-d FOLDER] [-D NAME]... [-r FOLDER] VERB [--json]\n"
    "  reload        deploys the config and the modules as they are now, or changes nothing\n"
    "  rollback      goes back to the deploy before the last\n"
    "  renew         starts a new generation of the config and the modules that are running\n"
    "  reopen        opens the logs anew, and nothing else\n"
    "  stop [--now]  stops once the requests under way have ended, or at once\n"
    "  status        shows the front, generations and executors\n"
    "  requests      lists the requests whose handlers are running\n"
    "  stacks        shows where those handlers are, with identical stacks grouped\n"
    "  top           a live view of executors and routes\n"
    "  set EXECUTOR Name=Value...\n"
    "                changes an executor's settings at once, all of them or none\n"
    "  reset EXECUTOR [Name...]\n"
    "                drops what set has changed\n"
    "  alarm-test [NAME...]\n"
    "                sends a trial message by each Notify line, and prints the answers\n"
    "\n"
    "  -f, -d, -D    as for eagerd; only RuntimeDir is read (default: " DEFAULT_CONFIG ")\n"
    "  -r FOLDER     names the RuntimeDir instead\n"
    "  --json        prints the result as JSON\n";

enum {
    EXIT_USAGE = 2
};

struct command {
    struct document_source source;
    const char *folder;
    bool json, now;
    const struct verb *verb;
    char **words; /* after the verb */
    int word_count;
};

struct verb {
    const char *name;
    int (*run)(const struct command *command);
    void (*show)(FILE *out, json_t *result);
    int min_words; /* 0: it takes no words; -1: any number */
};

/* A partial result is still printed, but the exit status must tell a script that it is partial. */
static bool is_complete(const json_t *result) {
    json_t *number, *silent = json_object_get(result, "not_answering");
    size_t index;
    json_array_foreach (silent, index, number) {
        fprintf(stderr, "eagerctl: generation %" PRId64 " does not answer\n",
                (int64_t)json_integer_value(number));
    }
    bool lacks_process = json_object_get(result, "state") &&
                         (!json_object_get(result, "executors") ||
                          strcmp(json_text_at(result, "state"), "respawning") == 0 ||
                          strcmp(json_text_at(result, "state"), "not answering") == 0);
    if (lacks_process)
        fprintf(stderr, "eagerctl: the server is %s; see its error log\n",
                json_text_at(result, "state"));
    return json_array_size(silent) == 0 && !lacks_process;
}

static bool has_failed_alarm_test(const json_t *result) {
    const char *name;
    json_t *notifier;
    bool failed = false;
    json_object_foreach (json_object_get(result, "notifiers"), name, notifier) {
        failed |= json_is_false(json_object_get(notifier, "ok"));
    }
    if (failed)
        fputs("eagerctl: not every trial message was delivered\n", stderr);
    return failed;
}

static bool is_written(void) {
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    perror("eagerctl: cannot write the result");
    return false;
}

/* A verb that needs words takes an executor as the first. */
static json_t *make_request(const struct command *command) {
    json_t *request = message_new(command->verb->name);
    int next = 0;
    if (command->verb->min_words > 0)
        json_object_set_new(request, "executor", json_text(command->words[next++]));
    if (command->verb->min_words != 0)
        json_object_set_new(request, "words", json_array());
    for (; next < command->word_count; next++)
        json_array_append_new(json_object_get(request, "words"), json_text(command->words[next]));
    return request;
}

static int run_call(const struct command *command) {
    json_t *result = control_call(command->folder, make_request(command));
    if (!result)
        return EXIT_FAILURE;
    if (command->json) {
        json_dumpf(result, stdout, JSON_INDENT(2));
        putchar('\n');
    } else {
        command->verb->show(stdout, result);
    }
    bool whole = is_written() && is_complete(result) && !has_failed_alarm_test(result);
    json_decref(result);
    return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_stop(const struct command *command) {
    if (!control_stop(command->folder, command->now))
        return EXIT_FAILURE;
    puts(command->json ? "{\"text\": \"stopped\"}" : "stopped");
    return EXIT_SUCCESS;
}

static int run_top(const struct command *command) {
    return top_run(command->folder);
}

static const struct verb VERBS[] = {
    {"reload", run_call, show_text, 0},
    {"rollback", run_call, show_text, 0},
    {"renew", run_call, show_text, 0},
    {"reopen", run_call, show_text, 0},
    {"stop", run_stop, NULL, 0},
    {"status", run_call, show_status, 0},
    {"requests", run_call, show_requests, 0},
    {"stacks", run_call, show_stacks, 0},
    {"top", run_top, NULL, 0},
    {"set", run_call, show_changes, 2},
    {"reset", run_call, show_changes, 1},
    {"alarm-test", run_call, show_alarm_test, -1},
};

static bool choose_verb(struct command *command, const char *name) {
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < array_length(VERBS); i++) {
        if (eg_strcasecmp(VERBS[i].name, name) == 0)
            command->verb = &VERBS[i];
        nearest_offer(&nearest, VERBS[i].name);
    }
    if (!command->verb)
        fprintf(stderr, "eagerctl: unknown verb \"%s\"%s\n", name,
                eg_strcasecmp(name, "start") == 0 ? "; a server is started by: eagerd -k start"
                                                  : nearest_hint(&nearest));
    else if (command->word_count < command->verb->min_words)
        fprintf(stderr, "eagerctl: %s needs an executor%s\n", command->verb->name,
                command->verb->min_words > 1
                    ? " and a Name=Value, as in: set default MaxThreads=400"
                    : "");
    else if (command->json && command->verb->run == run_top)
        fprintf(stderr, "eagerctl: top has no --json; status has all of its figures\n");
    else if (command->word_count > 0 && command->verb->min_words == 0)
        fprintf(stderr, "eagerctl: unexpected argument \"%s\"\n", command->words[0]);
    else if (command->now && command->verb->run != run_stop)
        fprintf(stderr, "eagerctl: only stop takes --now\n");
    else
        return true;
    return false;
}

/* Returns an exit status, or -1 to go on. */
static int parse(struct command *command, int count, char **arguments) {
    static const struct option long_options[] = {{"json", no_argument, NULL, 'j'},
                                                 {"now", no_argument, NULL, 'n'},
                                                 {"help", no_argument, NULL, 'h'},
                                                 {"version", no_argument, NULL, 'v'},
                                                 {0}};
    for (int flag; (flag = getopt_long(count, arguments, "f:r:hvd:D:", long_options, NULL)) > 0;) {
        if (flag == 'h' || flag == 'v') {
            fputs(flag == 'h' ? USAGE : "eagerctl " PACKAGE_VERSION "\n", stdout);
            return EXIT_SUCCESS;
        }
        if (flag == 'r')
            command->folder = optarg;
        else if (flag == 'j' || flag == 'n')
            *(flag == 'j' ? &command->json : &command->now) = true;
        else if (!source_take_flag(&command->source, flag, optarg))
            return EXIT_USAGE;
    }
    command->words = arguments + optind + 1;
    command->word_count = count - optind - 1;
    return optind < count && choose_verb(command, arguments[optind]) ? -1 : EXIT_USAGE;
}

/* Jansson's parser does not survive NULL. */
static void *allocate_json(size_t size) {
    return must(malloc(size));
}

int main(int count, char **arguments) {
    json_set_alloc_funcs(allocate_json, free);
    struct command command = {.source = source_default(count)};
    char *found = NULL;
    int status = parse(&command, count, arguments);
    if (status == EXIT_USAGE)
        fputs(USAGE, stderr);
    if (status < 0 && !command.folder)
        command.folder = found = control_find_folder(&command.source);
    if (status < 0)
        status = command.folder ? command.verb->run(&command) : EXIT_FAILURE;
    free(found);
    free(command.source.defines);
    return status;
}
