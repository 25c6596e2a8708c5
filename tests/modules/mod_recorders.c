/* A notifier and a collector that write what they get to a file, and fail as that file's
 * neighbour FILE.mode says. */
#include <eagerd_hooks.h>

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int has_started;

static int mode_is(const eg_options *options, const char *wanted) {
    char path[4096], mode[32] = "";
    snprintf(path, sizeof path, "%s.mode", eg_option_value(options, "to"));
    FILE *file = fopen(path, "re");
    if (file && !fgets(mode, sizeof mode, file))
        mode[0] = '\0';
    if (file)
        fclose(file);
    return strcmp(mode, wanted) == 0;
}

/* Takes the entry. */
static void record(const eg_options *options, json_t *entry) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    json_object_set_new(entry, "at", json_real((double)now.tv_sec + (double)now.tv_nsec / 1e9));
    json_object_set_new(entry, "pid", json_integer(getpid()));
    json_object_set_new(entry, "uid", json_integer(geteuid()));
    json_object_set_new(entry, "started", json_boolean(has_started));
    json_object_set_new(entry, "token", json_string(eg_option_value(options, "token")));
    char *line = json_dumps(entry, JSON_COMPACT);
    FILE *file = fopen(eg_option_value(options, "to"), "ae");
    if (file && line)
        dprintf(fileno(file), "%s\n", line);
    if (file)
        fclose(file);
    free(line);
    json_decref(entry);
}

static void misbehave(const eg_options *options) {
    while (mode_is(options, "hang"))
        usleep(5000);
    if (mode_is(options, "crash"))
        abort();
}

static const char *check(const eg_options *options) {
    const char *token = eg_option_value(options, "token");
    return token && strncmp(token, "bad", 3) == 0 ? token : NULL;
}

static int send_message(eg_message *message, const eg_options *options) {
    const char *token = eg_option_value(options, "token");
    int fails = mode_is(options, "fail");
    json_t *alarms = json_array();
    for (size_t i = 0; i < message->count; i++) {
        const eg_alarm *alarm = message->alarms[i];
        json_array_append_new(alarms, json_pack("{s:s, s:s, s:s, s:s, s:s, s:I}", "kind",
                                                alarm->kind, "state", alarm->state, "executor",
                                                alarm->executor, "title", alarm->title, "text",
                                                alarm->text, "time_ms", alarm->time_ms));
    }
    record(options, json_pack("{s:s, s:s, s:b, s:o}", "id", message->id, "host", message->host,
                              "ok", !fails && mode_is(options, ""), "alarms", alarms));
    misbehave(options);
    snprintf(message->answer, sizeof message->answer, "%s %s", fails ? "refused" : "took",
             token ? token + 2 : "it");
    return fails;
}

static void collect(const eg_sample *sample, const eg_options *options) {
    record(options,
           json_pack("{s:o, s:o?}", "status", json_loads(sample->status, 0, NULL), "previous",
                     sample->previous ? json_loads(sample->previous, 0, NULL) : NULL));
    if (sample->log)
        fputs("one\ntwo\nhalf a line", sample->log);
    misbehave(options);
}

static int report(eg_request *req) {
    char *text = eg_status_report();
    int error = text ? eg_text(req, 200, text) : eg_text(req, 503, "none");
    free(text);
    return error;
}

static int start(eg_module *module) {
    (void)module;
    has_started = 1;
    return 0;
}

static void stop(eg_module *module) {
    (void)module;
    char *text = eg_status_report();
    eg_log(NULL, EG_LOG_NOTICE, "stop has %s report", text ? "a" : "no");
    free(text);
}

static int init(eg_mount *mount) {
    char *too_early = eg_status_report();
    free(too_early);
    return too_early ? EG_ESTATE : eg_route(mount, "GET /{any...}", report);
}

static const eg_option notifier_options[] = {
    {"to", EG_REQUIRED, "The file"},
    {"token", EG_SECRET, "Part of it is in the answer"},
    {0},
};
static const eg_option collector_options[] = {
    {"to", EG_REQUIRED, "The file"},
    {"token", EG_SECRET, NULL},
    {"log", 0, NULL},
    {0},
};
static const eg_notifier notifiers[] = {{"file", notifier_options, check, send_message, 6000}, {0}};
static const eg_collector collectors[] = {{"file", collector_options, check, collect}, {0}};

EG_MODULE(recorders, .start = start, .stop = stop, .init = init, .collectors = collectors,
          .notifiers = notifiers, .runs_on_admin = 1);
