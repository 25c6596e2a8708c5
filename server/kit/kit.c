/* Opens and closes a site for a test, in the order that a generation does. */
#include "kit/kit.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "dispatch/dispatch.h"
#include "dispatch/dispatcher.h"
#include "http/parser.h"
#include "servlet/jobs/jobs.h"
#include "servlet/lifecycle.h"

/* The test's thread runs the dispatcher, so there is nobody to wake. */
static void on_progress(struct dispatch *dispatch) {
    (void)dispatch;
}

/* Like dispatch_connect, but starts no thread. Returns 0 or -errno. */
static int open_channel(eg_test *test) {
    union channel_files front, generation;
    int error = channel_create(&front, &generation, board_bytes(test->site.lane_count));
    if (error)
        return error;
    if ((error = channel_open_front(&test->channel, front))) {
        channel_files_close(generation);
        return error;
    }

    struct dispatcher *dispatcher =
        must(aligned_alloc(alignof(struct dispatcher), sizeof *dispatcher));
    if ((error = dispatcher_open(dispatcher, &test->dispatch, generation, 1))) {
        channel_close(&test->channel);
        free(dispatcher);
        return error;
    }
    list_append(&test->dispatch.dispatchers, &dispatcher->entry);
    test->dispatcher = dispatcher;
    kit_catch_up(test); /* after its first turn, the dispatcher asks to be woken */
    return 0;
}

eg_test *eg_test_open(const char *config) {
    eg_test *test = must(calloc(1, sizeof *test));
    struct document_source source = {
        .file = "<config>", .text = config ? config : "", .module_folder = MODULE_FOLDER};
    if (!document_read(&test->document, &source, &test->diag))
        return test;
    config_build(&test->config, &test->document, &test->diag);
    test->site.config = &test->config;
    /* As with eagerd -t, the modules are tried even if the config has errors. */
    site_load(&test->site, &test->diag);
    if (test->diag.count > 0)
        return test;
    log_set_level((enum log_level)test->config.logs.level);
    if (!site_start(&test->site, &test->diag))
        return test;
    for (size_t i = 0; i < test->config.executor_count; i++) {
        struct executor_settings settings;
        site_executor_settings(&test->site, i, &settings);
        site_set_executor(&test->site, i, &settings);
    }
    jobs_open(&test->site, NULL, NULL);

    parser_prepare();
    dispatch_open(&test->dispatch, &test->site, on_progress);
    int error = open_channel(test);
    if (error)
        diag_add(&test->diag, NOWHERE, "cannot open the test's channel: %s", uv_strerror(error));
    return test;
}

const char *eg_test_error(const eg_test *test) {
    return test->diag.lines.data;
}

static void drain_and_close(eg_test *test) {
    int64_t begun_ms = clock_ms(), timeout_ms = test->config.lifecycle.graceful_timeout_ms;
    kit_say(test, (struct request_name){0}, (struct outgoing){.type = MESSAGE_RETIRE});
    dispatch_set_mode(&test->dispatch, DISPATCH_GIVING_UP);
    for (kit_catch_up(test); !dispatch_is_drained(&test->dispatch); kit_wait(test, INT64_MAX)) {
        if (timeout_ms == 0 || clock_ms() - begun_ms < timeout_ms)
            continue;
        dispatch_set_mode(&test->dispatch, DISPATCH_CUTTING); /* which logs those that are left */
        kit_catch_up(test);
        log_core(LEVEL_ERROR, "eg_test_close: a request has outlasted GracefulShutdownTimeout");
        exit(1);
    }
    channel_close(&test->channel);
}

void eg_test_close(eg_test *test) {
    if (!test)
        return;
    if (test->dispatcher)
        drain_and_close(test);
    site_join(&test->site);
    dispatch_close(&test->dispatch);
    site_close(&test->site);
    request_table_free(&test->table);
    config_free(&test->config);
    document_free(&test->document);
    diag_free(&test->diag);
    arena_release(&test->arena);
    free(test);
}
