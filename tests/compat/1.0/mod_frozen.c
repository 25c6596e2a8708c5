/* A module as written for release 1.0. Never change it: it stands for those that users have built.
 * Each table is used by its second row, which a server finds only if it knows the size of a row. */
#include <eagerd_hooks.h>
#include <eagerd_json.h>

#include <ctype.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* ---- Handlers ---- */

struct shop {
    const char *greeting;
    long long patience_ms;
    eg_job *job;
};

static const eg_directive directives[] = {
    {"FrozenGreeting", EG_TEXT, EG_FIELD(struct shop, greeting), .flags = EG_REQUIRED},
    {"FrozenPatience", EG_DURATION, EG_FIELD(struct shop, patience_ms), .fallback = "2s"},
    {0},
};

static atomic_int wrapped, collected, tuned;

static int greet(eg_request *req) {
    const struct shop *shop = eg_state(req);
    long long times = 1;
    int error = eg_integer(req, "times", 1, 9, &times);
    return error ? error
                 : eg_textf(req, 200, "%s %s x%lld %lld %s %s", shop->greeting,
                            eg_path_param(req, "name"), times, shop->patience_ms,
                            (const char *)eg_thread_state(req),
                            (const char *)eg_attribute(req, "filter"));
}

static int upload(eg_request *req) {
    const eg_upload *file;
    int error = eg_form_file(req, "file", &file);
    if (error || !file)
        return error;
    return eg_textf(req, 200, "%s %s %.*s", file->client_name, file->media_type, (int)file->size,
                    (const char *)file->data);
}

static int figures(eg_request *req) {
    return eg_send_json(req, 200,
                        eg_json_own(req, json_pack("{s:i,s:i,s:i}", "wrapped", wrapped, "collected",
                                                   collected, "tuned", tuned)));
}

static int answer(void *req) {
    int error = eg_stream(req, 200, "text/event-stream");
    return error ? error : eg_event(req, "late", "1", "here");
}

static void finish(void *req, int result) {
    eg_finish(req, result);
}

static int later(eg_request *req) {
    const struct shop *shop = eg_state(req);
    int error = eg_suspend(req, 0, NULL);
    if (!error)
        eg_submit(shop->job, req);
    return error;
}

static int init(eg_mount *mount) {
    struct shop *shop = eg_mount_state(mount);
    shop->job = eg_add_job(mount, "answer", NULL, answer, finish);
    return eg_route(mount, "GET /greet/{name}", greet) || eg_route(mount, "POST /upload", upload) ||
           eg_route(mount, "GET /figures", figures) || eg_route(mount, "GET /later", later);
}

static void *thread_init(eg_mount *mount) {
    return strdup(eg_mount_path(mount));
}

static int filter(eg_request *req) {
    int error = eg_set_attribute(req, "filter", "filtered");
    return error ? error : eg_next(req);
}

/* ---- A wrapper and a pool ---- */

static void around(eg_task *task, void *context) {
    wrapped += context == NULL;
    eg_task_run(task);
}

static void read_pool(void *data, eg_pool_stats *stats) {
    *stats = (eg_pool_stats){.threads = *(atomic_int *)data, .cancelled = 7};
}

static void tune_pool(void *data, const long long *values) {
    *(atomic_int *)data = (int)values[1];
}

static int start(eg_module *module) {
    static const eg_pool_setting settings[] = {
        {"MaxQueueSize", 10, 0, 100}, {"MaxThreads", 2, 1, 50}, {0}};
    return eg_set_wrapper(module, &(eg_wrapper){.around = around}) ||
           eg_add_pool(module, &(eg_pool){"frozen", &tuned, read_pool, settings, tune_pool});
}

/* ---- An interceptor and a provider ---- */

struct marks {
    const char *mark;
    int shouts;
};

static const char *set_mark(eg_scope *scope, void *state, const char *const *words) {
    ((struct marks *)state)->mark = eg_scope_format(scope, "<%s>", words[0]);
    return NULL;
}

static const char *set_shout(eg_scope *scope, void *state, const char *const *words) {
    (void)scope;
    ((struct marks *)state)->shouts = strcmp(words[0], "On") == 0;
    return NULL;
}

static int head(eg_request *req, const void *state) {
    return eg_set_header(req, "Frozen-Mark", ((const struct marks *)state)->mark);
}

static void *begin(eg_request *req, const void *state, long long size) {
    return ((const struct marks *)state)->shouts && size != 0 ? req : NULL;
}

static int encode(void *coder, const void *data, size_t size, eg_flush flush, eg_output *output) {
    (void)coder;
    int error = 0;
    for (size_t i = 0; i < size && !error; i++)
        error = eg_output_add(output, &(char){(char)toupper(((const unsigned char *)data)[i])}, 1);
    return error || flush != EG_FLUSH_END ? error : eg_output_add(output, "!", 1);
}

static void end(void *coder) {
    (void)coder;
}

static const eg_rule rules[] = {
    {"FrozenMark", "TEXT", .apply = set_mark},
    {"FrozenShout", "On|Off", .apply = set_shout, .flags = EG_LOCATION_ONLY},
    {0},
};
static const eg_encoder encoder = {begin, encode, end};
static const eg_interceptor interceptor = {rules, sizeof(struct marks), .head = head,
                                           .encoder = &encoder};

static int has_ticket(eg_request *req, const char *const *words) {
    const char *ticket = eg_query(req, "ticket");
    return ticket && words[0] && strcmp(ticket, words[0]) == 0;
}

static const eg_provider providers[] = {
    {"first", .allows = has_ticket}, {"ticket", .allows = has_ticket}, {0}};

/* ---- A collector, a notifier and a config centre ---- */

static const eg_option options[] = {{.name = "first"}, {"word", .flags = EG_REQUIRED}, {0}};

static void collect(const eg_sample *sample, const eg_options *given) {
    collected += sample->previous && strstr(sample->status, eg_option_value(given, "word"));
}

static int tell(eg_message *message, const eg_options *given) {
    snprintf(message->answer, sizeof message->answer, "%s %zu %s", eg_option_value(given, "word"),
             message->count, message->alarms[0]->kind);
    return 0;
}

static int follow(eg_watch *watch, const eg_options *given) {
    eg_watch_report(watch, watch->key, strlen(watch->key), eg_option_value(given, "word"));
    return pause();
}

static const eg_collector collectors[] = {
    {"first", .collect = collect}, {"frozen", options, .collect = collect}, {0}};
static const eg_notifier notifiers[] = {
    {"first", .send = tell}, {"frozen", options, .send = tell}, {0}};
static const eg_centre centres[] = {
    {"first", .watch = follow}, {"frozen", options, .watch = follow}, {0}};

EG_MODULE(frozen, .start = start, .init = init, .directives = directives,
          .state_size = sizeof(struct shop), .thread_init = thread_init, .thread_fini = free,
          .filter = filter, .interceptor = &interceptor, .providers = providers,
          .collectors = collectors, .notifiers = notifiers, .centres = centres);
