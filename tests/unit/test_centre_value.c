/* What a config centre's key may hold. */
#include "base/list.h"
#include "config/build/centre_value.h"
#include "reading.h"
#include "suite.h"

#include <stdio.h>
#include <string.h>

static struct centre_value value;

static void forget(void) {
    centre_value_free(&value);
    reading_end();
}

SUITE(.name = "centre_value", .after_each = forget);

/* Returns the errors as text. */
static const char *read_value(const char *text) {
    struct diagnostics diag = {0};
    struct buffer bytes = {0};
    centre_value_free(&value);
    buffer_append(&bytes, text, strlen(text));
    bool is_good = centre_value_read(&value, "key", &bytes, &diag);
    const char *errors = printed("%s", diag.lines.data ? diag.lines.data : "");
    CHECK_INT(is_good, *errors == '\0');
    diag_free(&diag);
    buffer_free(&bytes);
    return errors;
}

TEST(sections_and_properties_are_the_same_however_they_are_typed) {
    static const char *const texts[] = {
        "<Executor db>\nMaxThreads 32\nQueueTimeout 2s\nLivenessAlarm 90\n</Executor>\n",
        "db.MaxThreads=32\ndb.QueueTimeout=2s\ndb.LivenessAlarm=90",
        ("\xef\xbb\xbf<executor \"DB\">\r\n\r\n\tMAXTHREADS 32\r\nqueuetimeout "
         "2S\r\n</EXECUTOR>\r\n"
         "# a comment\r\n! another\r\n  Db.livenessalarm = 90 \r\n"),
        "db.MaxThreads=1\ndb.QueueTimeout=2000ms\ndb.LivenessAlarm=90\ndb.MaxThreads=32\n",
    };
    struct executor_settings first = {0};
    for (size_t i = 0; i < array_length(texts); i++) {
        CHECK_STRING(read_value(texts[i]), "");
        REQUIRE(value.count == 1 && centre_value_find(&value, "dB"));
        const struct executor_settings *values = &value.sections[0].values;
        CHECK_INT(values->max_threads, 32);
        CHECK_INT(values->max_queue_size, UNSET);
        first = i == 0 ? *values : first;
        const struct directive *row;
        for (size_t j = 0; (row = setting_row(j)); j++)
            if (!row->needs_reload)
                CHECK_INT(setting_value(values, row), setting_value(&first, row));
    }
}

TEST(an_empty_one_sets_nothing_and_a_name_may_have_dots) {
    CHECK_STRING(read_value(""), "");
    CHECK_INT(value.count, 0);
    CHECK_STRING(read_value("db.eu.west.MaxThreads=3"), "");
    CHECK(centre_value_find(&value, "db.eu.west"));
}

TEST(all_but_live_settings_is_refused_with_its_line) {
    static const char *const cases[][2] = {
        {"Include /etc/passwd", "key:2: Include cannot come from a config centre"},
        {"LoadModule a a.so", "key:2: LoadModule cannot come from"},
        {"<Executor db>\nErrorLog /tmp/a\n</Executor>", "key:3: ErrorLog cannot come from"},
        {"db.ThreadNamePrefix=a", "key:2: ThreadNamePrefix cannot come from"},
        {"db.MaxThreads=${HOME}", "key:2: a config centre's value can have no ${VAR}"},
        {"<Location />\n</Location>", "key:2: the only section is <Executor NAME>"},
        {"<Executor db>\nMaxThreads 3", "key:2: <Executor> is never closed"},
        {"<Executor a>\n<Executor b>\n</Executor>", "key:3: the section of line 2 is still open"},
        {"</Executor>", "key:2: </Executor> closes nothing"},
        {"MaxThreads 32", "key:2: outside an <Executor> section, a line is EXECUTOR.Name=VALUE"},
        {"db.MaxThreads: 32", "key:2: outside an <Executor> section"},
        {"db.MaxThreads=", "key:2: executor \"db\": MaxThreads takes one value"},
        {"db.MaxThreads=0", "key:2: executor \"db\": MaxThreads"},
        {"db.MaxThreads=3 db.MaxQueueSize=4", "key:2: executor \"db\": MaxThreads takes one"},
        {"db.MaxThreds=3", "key:2: unknown setting \"MaxThreds\"; did you mean \"MaxThreads\"?"},
    };
    for (size_t i = 0; i < array_length(cases); i++)
        CHECK_CONTAINS(read_value(printed("default.MaxThreads=9\n%s", cases[i][0])), cases[i][1]);
}

TEST(an_error_repeats_no_value_of_a_key_that_is_somebody_elses) {
    static const char *const texts[] = {"db.password=hunter2",
                                        "password: hunter2",
                                        "hunter2",
                                        "{\"db.password\": \"hunter2\"}",
                                        "<a>hunter2</a>",
                                        "url=mysql://me:hunter2@db.example.com/?a=b"};
    for (size_t i = 0; i < array_length(texts); i++) {
        const char *errors = read_value(texts[i]);
        CHECK(*errors && !strstr(errors, "hunter2"));
    }
}

TEST(the_executors_are_limited) {
    static char text[32 * (MAX_EXECUTORS + 1)];
    char *end = text;
    for (int i = 0; i < MAX_EXECUTORS; i++)
        end += sprintf(end, "e%d.MaxThreads=1\n", i);
    CHECK_STRING(read_value(text), "");
    sprintf(end, "last.MaxThreads=1");
    CHECK_STRING(read_value(text), "key:1001: there are more than 1000 executors\n");
}
