/* From directives to settings: values, defaults, and the errors of each. */
#include "base/list.h"
#include "base/log.h"
#include "config/build/features.h"
#include "config/schema/value.h"
#include "reading.h"
#include "scratch.h"
#include "suite.h"

SUITE(.name = "directives", .after_each = reading_end);

/* ---- Names and arguments ---- */

TEST(an_unknown_name_is_given_the_nearest) {
    CHECK_STRING(read_lines("<Executor a>\n\nMaxThread 5\n</Executor>"),
                 "main.conf:3: unknown directive \"MaxThread\"; did you mean \"MaxThreads\"?\n");
    CHECK_ERROR("tiemout 5", 1, "did you mean \"Timeout\"?");
    CHECK_ERROR("Redire /a /b", 1, "did you mean \"Redirect\"?"); /* as near as Require */
    CHECK_ERROR("<Locaton /a>\n</Locaton>", 1, "section \"Locaton\"; did you mean \"Location\"?");
    CHECK_ERROR("ServerTokens Prod", 1, "eagerd never sends a version");
    CHECK_ERROR("MaxRequestWorkers 5", 1, "eagerd has \"MaxThreads\" in its place");
    CHECK_CONTAINS(read_lines("<Executer a>\nMaxThread 5\n</Executer>"),
                   "main.conf:2: unknown directive \"MaxThread\"");
}

TEST(a_misplaced_directive_is_told_where_it_belongs) {
    CHECK_ERROR("maxthreads 5", 1,
                "MaxThreads is not allowed at the top level; it belongs inside <Executor>");
    CHECK_ERROR("SetHandler a", 1, "it belongs inside <Location>");
    CHECK_ERROR("<Executor a>\nTimeout 5\n</Executor>", 2, "it belongs at the top level");
    CHECK_ERROR("<Location /a>\nServerRoot /\n</Location>", 2, "not allowed inside <Location>");
    CHECK_ERROR("<Location /a>\n<Location /a/b>\n</Location>\n</Location>", 2,
                "<Location> is not allowed inside <Location>");
}

TEST(wrong_arguments_are_shown_the_syntax) {
    CHECK_ERROR("Timeout", 1, "Timeout lacks an argument; write: Timeout DURATION");
    CHECK_ERROR("LoadModule a.so", 1, "lacks an argument; write: LoadModule NAME FILE");
    CHECK_ERROR("Include", 1, "Include lacks an argument");
    CHECK_ERROR("ErrorLog \"\"", 1, "has an empty argument");
    CHECK_ERROR("LoadModule a \"\"", 1, "has an empty argument");
    CHECK_ERROR("ErrorLog my log", 1, "a value with spaces needs quotes");
    CHECK_ERROR("Timeout 30 s", 1, "no space goes before a unit");
    CHECK_ERROR("LogLevel info ssl:warn", 1, "too many arguments; write");
    CHECK_ERROR("Listen = 80", 1, "takes no = before its value");
    CHECK_ERROR("CustomLog a common env=!quiet", 1, "takes no condition");
    CHECK_ERROR("<Location ~ ^/a>\n</Location>", 1, "takes no regular expression");
}

/* ---- Values ---- */

TEST(what_is_not_given_has_its_default) {
    ACCEPT("");
    CHECK_INT(config.connections.timeout_ms, 60000);
    CHECK_INT(config.connections.keep_alive, true);
    CHECK_INT(config.connections.keep_alive_timeout_ms, 75000);
    CHECK_INT(config.connections.max_keep_alive_requests, 0);
    CHECK_INT(config.listen.backlog, 4096);
    CHECK_INT(config.limits.line, 8190);
    CHECK_INT(config.limits.field_size, 8190);
    CHECK_INT(config.limits.fields, 100);
    CHECK_INT(config.hosts[0].location_defaults.limits.body, 64 << 20);
    CHECK_INT(config.limits.buffered_bodies, 1 << 30);
    CHECK_INT(config.limits.buffered_responses, 256 << 20);
    CHECK_INT(config.lifecycle.graceful_timeout_ms, 30000);
    CHECK_INT(config.logs.level, LEVEL_WARN);
    CHECK_INT(config.process.io_threads, UNSET);
    CHECK_INT(config.connections.max_connections, UNSET);
    CHECK_STRING(relative(config.process.runtime_dir.text), "run");
    CHECK_STRING(config.logs.error_log.text, NULL);
    CHECK_INT(config.logs.access_log_count, 0);
}

static int64_t parsed(enum value_type type, const char *word) {
    int64_t value;
    return value_parse(type, word, &value) ? value : -1;
}

TEST(numbers_take_the_units_of_their_kind) {
    CHECK_INT(parsed(VALUE_DURATION, "250ms"), 250);
    CHECK_INT(parsed(VALUE_DURATION, "2"), 2000);
    CHECK_INT(parsed(VALUE_DURATION, "2S"), 2000);
    CHECK_INT(parsed(VALUE_DURATION, "2m"), 120000);
    CHECK_INT(parsed(VALUE_DURATION, "2h"), 7200000);
    CHECK_INT(parsed(VALUE_SIZE, "3"), 3);
    CHECK_INT(parsed(VALUE_SIZE, "3k"), 3072);
    CHECK_INT(parsed(VALUE_SIZE, "3M"), 3145728);
    CHECK_INT(parsed(VALUE_SIZE, "3G"), 3221225472);
    CHECK_INT(parsed(VALUE_COUNT, "010"), 10);
    static const char *const wrong[] = {"", "-1", "+1", " 1", "1.5", "1,000", "0x10", "1e3", "1;"};
    for (size_t i = 0; i < array_length(wrong); i++)
        for (enum value_type type = VALUE_COUNT; type <= VALUE_DURATION; type++)
            check_int(ORIGIN(wrong[i]), parsed(type, wrong[i]), -1);
    CHECK_ERROR("IOThreads 1K", 1, "IOThreads needs a whole number without a sign, not \"1K\"");
    CHECK_ERROR("Timeout 1d", 1, "needs a duration, a whole number with ms, s, m, h");
    CHECK_ERROR("LimitRequestBody 10MB", 1, "needs a size, a whole number with K, M, G");
}

static bool accepts(const struct directive *directive, int64_t value) {
    struct diagnostics diag = {0};
    int64_t read = UNSET;
    const char *unit = directive->type == VALUE_DURATION ? "ms" : "";
    value_read(directive, printed("%lld%s", (long long)value, unit), &read, NOWHERE, &diag);
    bool accepted = diag.count == 0 && read == value;
    diag_free(&diag);
    return accepted;
}

TEST(every_range_holds_at_both_ends) {
    for (const struct feature *feature = features; feature->rows; feature++)
        for (const struct directive *row = feature->rows; row->name; row++)
            if (row->type >= VALUE_COUNT && row->type <= VALUE_DURATION)
                check_true(ORIGIN(row->name), accepts(row, row->min) && accepts(row, row->max) &&
                                                  !accepts(row, row->min - 1) &&
                                                  !accepts(row, row->max + 1));
    CHECK_ERROR("IOThreads 0", 1, "IOThreads must be from 1 to 1024, not 0");
    CHECK_ERROR("Timeout 0", 1, "from 1ms to 8760h");
    CHECK_ERROR("LimitRequestBody 17179869184G", 1, "from 0 to 1024G"); /* wraps to 0 */
    CHECK_ERROR("MaxKeepAliveRequests 18446744073709551617", 1, "must be from");
}

TEST(a_choice_is_suggested_only_for_a_typo) {
    ACCEPT("LogLevel info\nLogLevel DEBUG");
    CHECK_INT(config.logs.level, LEVEL_DEBUG);
    CHECK_ERROR("LogLevel eror", 1, "did you mean \"error\"?");
    CHECK_ERROR("KeepAlive yes", 1, "KeepAlive takes On|Off, not \"yes\"\n");
}

TEST(paths_start_at_the_server_root) {
    scratch_write("site/part.conf", "SpoolDir /var/spool");
    ACCEPT("ErrorLog ./logs/error\nServerRoot site\nInclude part.conf\nLoadModule a \"a b.so\"");
    CHECK_STRING(config.logs.error_log.text, scratch_path("site/logs/error"));
    CHECK_STRING(config.modules[0].path, scratch_path("site/a b.so"));
    CHECK_STRING(config.process.runtime_dir.text, scratch_path("site/run"));
    CHECK_STRING(config.process.spool_dir.text, "/var/spool");
    CHECK_ERROR("ServerRoot none", 1, "ServerRoot none: No such file");
    CHECK_ERROR("ServerRoot main.conf", 1, "is not a folder");
}

TEST(a_module_is_loaded_once) {
    CHECK_ERROR("LoadModule a a.so\nLoadModule A_module b.so", 2,
                "module \"a\" is already loaded at main.conf:1");
}

static const char *stage(struct read_timeout timeout) {
    return printed("%d-%d,%d", (int)timeout.initial_ms, (int)timeout.max_ms, (int)timeout.min_rate);
}

TEST(request_read_timeout_sets_the_stages_it_names) {
    ACCEPT("RequestReadTimeout Header=500ms-1m,minrate=1K");
    CHECK_STRING(stage(config.connections.head_timeout), "500-60000,1024");
    CHECK_STRING(stage(config.connections.body_timeout), "20000-0,500");
    ACCEPT("RequestReadTimeout body=0");
    CHECK_STRING(stage(config.connections.head_timeout), "20000-0,0");
    CHECK_STRING(stage(config.connections.body_timeout), "0-0,0");
    CHECK_ERROR("RequestReadTimeout 20", 1, "must start with handshake=, header= or body=");
    CHECK_ERROR("RequestReadTimeout header=soon", 1, "a time is a whole number");
    CHECK_ERROR("RequestReadTimeout header=5,MinRate=0", 1, "after the comma comes MinRate=");
    CHECK_ERROR("RequestReadTimeout header=5,x", 1, "after the comma comes MinRate=");
    CHECK_ERROR("RequestReadTimeout header=5-10", 1, "a maximum needs a MinRate");
    CHECK_ERROR("RequestReadTimeout body=5-5,MinRate=1", 1, "must be above the first time");
}

/* ---- Listen ---- */

static const char *listener(size_t index) {
    char host[INET6_ADDRSTRLEN];
    const struct listen_config *listen = &config.listens[index];
    return printed("%s %u%s", address_ip_text(&listen->address, host),
                   address_port(&listen->address), listen->dual_stack ? " dual" : "");
}

TEST(listen_takes_a_port_or_an_address) {
    ACCEPT("Listen 80\nListen *:65535 http\nListen [::1]:81\nListen 0.0.0.0:82\nListen [::]:82");
    REQUIRE(config.listen_count == 6);
    CHECK_STRING(listener(0), ":: 80 dual");
    CHECK_STRING(listener(1), ":: 65535 dual");
    CHECK_STRING(listener(2), "::1 81");
    CHECK_STRING(listener(3), "0.0.0.0 82");
    CHECK_STRING(listener(4), ":: 82");
    CHECK_STRING(listener(5), "127.0.0.1 1");
}

TEST(a_wrong_listen_is_explained) {
    CHECK_CONTAINS(read_text(""), "main.conf: there is no Listen directive");
    CHECK_ERROR("Listen 0", 1, "needs a port from 1 to 65535");
    CHECK_ERROR("Listen 65536", 1, "needs a port");
    CHECK_ERROR("Listen 127.0.0.1", 1, "needs a port");
    CHECK_ERROR("Listen [::1]", 1, "needs a port");
    CHECK_ERROR("Listen ::1:80", 1, "an IPv6 address in brackets");
    CHECK_ERROR("Listen :80", 1, "write ADDRESS:PORT");
    CHECK_ERROR("Listen http://127.0.0.1:80", 1, "write ADDRESS:PORT");
    CHECK_ERROR("Listen 127.0.0.256:80", 1, "\"127.0.0.256\" is not an address");
    CHECK_ERROR("Listen [::g]:80", 1, "\"::g\" is not an address");
    CHECK_ERROR("Listen 80 ftp", 1, "the protocol \"ftp\" is not supported");
}

TEST(listens_must_not_overlap) {
    CHECK_ERROR("Listen 80\nListen [::1]:80", 2, "[::1]:80 overlaps Listen 80 at main.conf:1");
    CHECK_ERROR("Listen 127.0.0.1:80\nListen 127.0.0.1:80", 2, "overlaps");
    CHECK_ERROR("Listen 127.0.0.1:80\nListen *:80", 2, "overlaps");
    CHECK_ERROR("Listen 127.0.0.1:80\nListen 0.0.0.0:80", 2, "overlaps");
    CHECK_ERROR("Listen [::]:80\nListen [::1]:80", 2, "overlaps");
    ACCEPT("Listen 127.0.0.1:80\nListen 127.0.0.2:80\nListen [::]:80");
}

/* ---- Executors ---- */

static const char *executor(size_t index) {
    REQUIRE(index < config.executor_count);
    const struct executor_settings *settings = &config.executors[index].effective;
    return printed("%s: %d to %d, queue %d, idle %d", config.executors[index].name.text,
                   (int)settings->min_spare_threads, (int)settings->max_threads,
                   (int)settings->max_queue_size, (int)settings->max_idle_ms);
}

TEST(derived_defaults_follow_max_threads) {
    ACCEPT("<Executor small>\nMaxThreads 3\n</Executor>\n"
           "<Executor zero>\nMinSpareThreads 0\nMaxQueueSize 0\nMaxIdleTime 0\n</Executor>");
    CHECK_STRING(executor(0), "default: 10 to 200, queue 1000, idle 60000");
    CHECK_STRING(executor(1), "admin: 1 to 4, queue 100, idle 60000");
    CHECK_STRING(executor(2), "small: 3 to 3, queue 15, idle 60000");
    CHECK_STRING(executor(3), "zero: 0 to 200, queue 0, idle 0");
}

TEST(sections_of_one_executor_combine_before_they_are_checked) {
    ACCEPT("<Executor Default>\nMinSpareThreads 30\nMaxThreads 5\n</Executor>\n"
           "<Executor default>\nMaxThreads 40\n</Executor>");
    CHECK_INT(config.executor_count, 2);
    CHECK_STRING(executor(0), "default: 30 to 40, queue 200, idle 60000");
    CHECK_ERROR("\n<Executor a>\nMinSpareThreads 8\nMaxThreads 4\n</Executor>", 2,
                "executor \"a\": MinSpareThreads 8 is above MaxThreads 4");
}

TEST(an_executors_name_is_short_and_printable) {
    ACCEPT(printed("<Executor %s>\n</Executor>\n<Executor '订单 \"1\"'>\n</Executor>",
                   repeated("a", 64)));
    CHECK_CONTAINS(executor(3), "订单 \"1\": ");
    CHECK_ERROR(printed("<Executor %s>\n</Executor>", repeated("a", 65)), 1, "at most 64 bytes");
    CHECK_ERROR("<Executor \"a\tb\">\n</Executor>", 1, "no control character");
}

/* ---- Logs ---- */

static void check_format(size_t log, const struct log_item *items, size_t count) {
    const struct log_format *format = &config.hosts[0].logs.access_logs[log].format;
    REQUIRE(CHECK_INT(format->count, count));
    for (size_t i = 0; i < count; i++) {
        CHECK_INT(format->items[i].field, items[i].field);
        CHECK_STRING(format->items[i].text, items[i].text);
    }
}

TEST(a_format_is_literals_and_codes) {
    ACCEPT("CustomLog a \"\\\"%>s%%\\t\\n\\z%{X-Id}i%{MS}T\"");
    static const struct log_item items[] = {
        {FIELD_LITERAL, LOG_PLAIN, "\""},          {FIELD_STATUS, LOG_PLAIN, ""},
        {FIELD_LITERAL, LOG_PLAIN, "%"},           {FIELD_LITERAL, LOG_PLAIN, "\t\n\\z"},
        {FIELD_REQUEST_HEADER, LOG_PLAIN, "X-Id"}, {FIELD_TOTAL_MS, LOG_PLAIN, "MS"},
    };
    check_format(0, items, array_length(items));
}

TEST(the_last_log_format_of_a_nickname_wins_wherever_it_stands) {
    ACCEPT("LogFormat %h mine\nCustomLog a Mine\nCustomLog b common\n"
           "LogFormat %m mine\nLogFormat %U common");
    check_format(0, &(struct log_item){FIELD_METHOD, LOG_PLAIN, ""}, 1);
    check_format(1, &(struct log_item){FIELD_PATH, LOG_PLAIN, ""}, 1);
}

TEST(a_wrong_log_is_explained) {
    CHECK_ERROR("CustomLog a combind", 1, "nickname \"combind\"; did you mean \"combined\"?");
    CHECK_ERROR("LogFormat mine %h", 1, "write the format first");
    CHECK_ERROR("LogFormat %Z a", 1, "has \"%Z\", which is not supported");
    CHECK_ERROR("LogFormat %i a", 1, "has \"%i\"");
    CHECK_ERROR("LogFormat %h% a", 1, "has \"%\"");
    CHECK_ERROR("LogFormat %{Host a", 1, "has \"%{\"");
    CHECK_ERROR("LogFormat %!200,304{Referer}i a", 1, "has \"%!200,304{Referer}i\"");
    CHECK_ERROR("LogFormat %{queue_ms}x a", 1, "did you mean \"queue_us\"?");
    CHECK_ERROR("CustomLog \"|rotatelogs a\" common", 1, "cannot go to a program or to syslog");
    CHECK_ERROR("ErrorLog syslog:local1", 1, "cannot go to a program or to syslog");
}

TEST(a_collector_and_an_access_log_each_get_an_entry_for_the_same_file) {
    ACCEPT("Collect json log=a\nCustomLog a common\nCustomLog b common\nCustomLog a combined");
    REQUIRE(config.logs.access_file_count == 2 && config.logs.file_count == 3);
    CHECK_INT(config.collectors[0].log, 2);
    CHECK_STRING(config.logs.files[2].text, config.logs.files[0].text);
}
