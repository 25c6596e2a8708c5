/* An executor's settings, merged from the defaults, the file and the live layers. */
#include "base/list.h"
#include "config/features/executors/layers.h"
#include "reading.h"
#include "suite.h"

SUITE(.name = "settings", .after_each = reading_end);

static struct settings_layer layers[2];
static struct executor_settings *const centre = &layers[0].values, *const live = &layers[1].values;
static struct resolved_settings resolved;

static void write_file(const char *lines) {
    ACCEPT(printed("<Executor db>\n%s\n</Executor>", lines));
    layers[0].source = "etcd";
    layers[1].source = "eagerctl";
    settings_unset(centre);
    settings_unset(live);
}

/* Returns the errors as text. */
static const char *resolve(void) {
    struct diagnostics diag = {0};
    const struct executor_config *executor = config.executors;
    while (strcmp(executor->name.text, "db") != 0)
        executor++;
    bool valid = settings_resolve(&resolved, executor, layers, array_length(layers), &diag);
    const char *errors = relative(diag.lines.data);
    diag_free(&diag);
    CHECK_INT(valid, *errors == '\0');
    return errors;
}

static const char *shown(const char *name) {
    size_t index = 0;
    while (strcmp(setting_row(index)->name, name) != 0)
        index++;
    struct setting_text value = setting_text(&resolved.values, setting_row(index));
    return printed("%s (%s)", value.text, resolved.sources[index]);
}

TEST(each_setting_comes_from_the_highest_layer_that_has_it) {
    write_file("MaxThreads 20\nMaxQueueSize 7\nGrowth lazy");
    centre->max_threads = 30;
    centre->max_queue_size = 0;
    live->max_threads = 40;
    CHECK_STRING(resolve(), "");
    CHECK_STRING(shown("MaxThreads"), "40 (eagerctl)");
    CHECK_STRING(shown("MaxQueueSize"), "0 (etcd)");
    CHECK_STRING(shown("Growth"), "lazy (file)");
    CHECK_STRING(shown("QueueTimeout"), "off (default)");
    CHECK_STRING(shown("ThreadNamePrefix"), "db (default)");
}

TEST(derived_defaults_follow_the_effective_values) {
    write_file("MaxThreads 20");
    live->max_threads = 149;
    CHECK_STRING(resolve(), "");
    CHECK_STRING(shown("MaxQueueSize"), "745 (default)");
    CHECK_STRING(shown("ReservedThreads"), "2 (default)");
    CHECK_STRING(shown("MinSpareThreads"), "10 (default)");
    live->max_threads = 3;
    CHECK_STRING(resolve(), "");
    CHECK_STRING(shown("MinSpareThreads"), "3 (default)");
}

TEST(an_invalid_merge_is_refused_and_names_both_sources) {
    write_file("MinSpareThreads 8");
    live->max_threads = 4;
    centre->reserved_threads = 5;
    const char *errors = resolve();
    CHECK_CONTAINS(errors, "MinSpareThreads 8 (file) is above MaxThreads 4 (eagerctl)");
    CHECK_CONTAINS(errors, "ReservedThreads 5 (etcd) is above MaxThreads 4 (eagerctl)");
}

TEST(no_layer_changes_what_needs_a_reload) {
    write_file("ThreadNice 3");
    live->thread_nice = 9;
    CHECK_STRING(resolve(), "");
    CHECK_STRING(shown("ThreadNice"), "3 (file)");
}
