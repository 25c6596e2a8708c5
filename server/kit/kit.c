/* Opens and closes a site for a test, in the order that a generation does. */
#include "kit/kit.h"

#include "base/log.h"
#include "base/must.h"
#include "servlet/jobs/jobs.h"
#include "servlet/lifecycle.h"

#include <stdlib.h>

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
    return test;
}

const char *eg_test_error(const eg_test *test) {
    return test->diag.lines.data;
}

void eg_test_close(eg_test *test) {
    if (!test)
        return;
    kit_end_calls(test);
    site_close(&test->site);
    config_free(&test->config);
    document_free(&test->document);
    diag_free(&test->diag);
    arena_release(&test->responses);
    free(test);
}
