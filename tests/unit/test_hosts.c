/* Which host is chosen for a connection and a name, and what a host inherits. */
#include "base/list.h"
#include "reading.h"
#include "suite.h"

#include <string.h>

SUITE(.name = "hosts", .after_each = reading_end);

static const char *host(const char *addresses, const char *content) {
    return printed("<VirtualHost %s>\n%s\n</VirtualHost>\n", addresses, content);
}

static struct host_key host_key(const char *ip, uint16_t port) {
    union address local = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (inet_pton(AF_INET, ip, &local.v4.sin_addr) == 1)
        local.v4.sin_family = AF_INET;
    else
        CHECK_INT(inet_pton(AF_INET6, ip, &local.v6.sin6_addr), 1);
    return config_find_host_key(&config, &local);
}

static ptrdiff_t chosen(struct host_key by, const char *name) {
    return config_choose_host(&config, by, name, strlen(name)) - config.hosts;
}

static const char *warnings(void) {
    return relative(config.warnings.lines.data);
}

TEST(the_best_address_wins_whatever_the_order_and_the_names) {
    ACCEPT(printed("%s%s%s%s%s", host("_default_:*", "ServerName a"), host("*:80", ""),
                   host("10.0.0.1", ""), host("10.0.0.1:80 [2001:db8::1]:80", ""),
                   host("[::1]", "")));
    CHECK_INT(chosen(host_key("10.0.0.2", 81), "a"), 1);
    CHECK_INT(chosen(host_key("10.0.0.2", 80), "a"), 2);
    CHECK_INT(chosen(host_key("10.0.0.1", 81), "a"), 3);
    CHECK_INT(chosen(host_key("10.0.0.1", 80), "a"), 4);
    CHECK_INT(chosen(host_key("::ffff:10.0.0.1", 80), "a"), 4);
    CHECK_INT(chosen(host_key("2001:db8:0::1", 80), "a"), 4);
    CHECK_INT(chosen(host_key("::1", 80), "a"), 5);
}

TEST(an_address_without_a_host_leads_to_the_main_server) {
    ACCEPT(printed("%s%s", host("0.0.0.0:80", "ServerName a"), host("[::]:81", "ServerName a")));
    CHECK_INT(chosen(host_key("::1", 80), ""), 1);
    CHECK_INT(chosen(host_key("10.0.0.1", 81), ""), 2);
    CHECK_INT(chosen(host_key("10.0.0.1", 82), "a"), 0);
    CHECK_INT(host_key("10.0.0.1", 82).port, 82);
    CHECK_INT(chosen((struct host_key){0}, "a"), 0);
}

TEST(a_unix_socket_matches_only_a_star_without_a_port) {
    const union address local = {.any = {AF_UNIX, "/run/socket"}};
    ACCEPT(host("*:80 127.0.0.1", ""));
    CHECK_INT(chosen(config_find_host_key(&config, &local), ""), 0);
    ACCEPT(printed("%s%s", host("*:80", ""), host("*", "")));
    CHECK_INT(chosen(config_find_host_key(&config, &local), ""), 2);
    CHECK_INT(config_find_host_key(&config, &local).port, 0);
}

TEST(the_first_host_to_have_a_name_gets_it) {
    ACCEPT(printed("%s%s%s%s%s", host("*", ""),
                   host("*", "ServerName https://A.example.:8443\nServerAlias a.example [::1]"),
                   host("*", "ServerAlias *.a.example\nServerAlias w?.example x*y*z"),
                   host("*", "ServerName w1.example\nServerAlias *.example"),
                   host("*", "ServerName late.example\nServerAlias *e")));
    static const struct {
        const char *name;
        int host;
    } cases[] = {{"a.example", 2},   {"A.EXAMPLE.:80", 2}, {"[::1]:80", 2},
                 {"b.a.example", 3}, {"c.b.a.example", 3}, {"ba.example", 4},
                 {"w1.example", 3},  {"w12.example", 4},   {"xyz", 3},
                 {"xzyzyz", 3},      {"xzy", 1},           {"late.example", 4},
                 {"example", 5},     {"a.example..", 1},   {"", 1},
                 {".", 1},           {":80", 1},           {"[", 1},
                 {"..a.example", 3}};
    for (size_t i = 0; i < array_length(cases); i++)
        check_int(ORIGIN(cases[i].name), chosen(host_key("::1", 1), cases[i].name), cases[i].host);
    CHECK_INT(chosen(host_key("::1", 1), printed("%s.example", repeated("a", 247))), 4);
    CHECK_INT(chosen(host_key("::1", 1), printed("%s.example", repeated("a", 248))), 1);
    CHECK_INT(config_choose_host(&config, host_key("::1", 1), "a.example\0x", 11) - config.hosts,
              1);
}

TEST(each_of_thousands_of_hosts_is_found) {
    const int count = 2000;
    char *text = repeated(" ", (size_t)count * 96), *end = text;
    for (int i = 1; i <= count; i++)
        end = stpcpy(end, host("*:1", printed("ServerName h%d\nServerAlias *.h%d", i, i)));
    ACCEPT(text);
    for (int i = 1; i <= count; i++)
        REQUIRE(CHECK_INT(chosen(host_key("::1", 1), printed("h%d", i)), i) &&
                CHECK_INT(chosen(host_key("::1", 1), printed("www.h%d", i)), i));
}

TEST(a_label_tells_each_host_from_the_others) {
    ACCEPT(printed("%s%s%s%s%s", host("*:80", "ServerName a"), host("*:443", "ServerName a"),
                   host("10.0.0.1:80", "ServerName a"), host("[::1]:80", ""), host("*", "")));
    static const char *const labels[] = {"", "a:80", "a:443", "a:80#2", "[::1]:80", "*"};
    for (size_t i = 0; i < array_length(labels); i++)
        CHECK_STRING(config.hosts[i].label, labels[i]);
}

static const char *settings_at(size_t index, const char *path) {
    const struct location_config *found = host_locate(&config.hosts[index], path, strlen(path));
    return printed("%s on %s, limit %d, %zu filters, Require %s",
                   found->handler.mount ? found->handler.mount->label : "-",
                   config.executors[found->handler.executor].name.text, (int)found->limits.body,
                   found->filters.chain.count,
                   found->access.requirements ? found->access.requirements->name.text : "-");
}

TEST(locations_merge_by_length_and_at_one_path_the_host_is_last) {
    ACCEPT(
        printed("LoadModule x x.so\n%s%s%s",
                host("*", "ServerName a\nLimitRequestBody 2\n"
                          "<Location />\nRequire all denied\nExecutor admin\n</Location>\n"
                          "<Location /m>\nRequire local\n</Location>\n"
                          "<Location /m/n>\nSetHandler x\nFilter x\nRequire ip ::1\n</Location>"),
                host("*", "ServerName b\n<Location /m>\nSetHandler None\n</Location>"),
                "LimitRequestBody 1\n<Location /m>\nSetHandler x\nRequire local\n</Location>\n"
                "<Location /m/n>\nFilter x\nLimitRequestBody 3\nRequire local\n</Location>"));
    CHECK_STRING(settings_at(0, "/m/n"), "/m on default, limit 3, 1 filters, Require local");
    CHECK_STRING(settings_at(1, "/z"), "- on admin, limit 2, 0 filters, Require all");
    CHECK_STRING(settings_at(1, "/m"), "/m on admin, limit 2, 0 filters, Require local");
    CHECK_STRING(settings_at(1, "/m/n"), "a/m/n on admin, limit 3, 2 filters, Require ip");
    CHECK_STRING(settings_at(2, "/m"), "- on default, limit 1, 0 filters, Require local");
    CHECK_STRING(settings_at(2, "/m/n"), "- on default, limit 3, 1 filters, Require local");
}

TEST(only_a_config_that_needs_it_asks_for_the_local_address) {
    ACCEPT("ServerName a\nCustomLog a \"%v %V\"\nRedirect / https://b/");
    CHECK_INT(config.needs_local_address, false);
    ACCEPT("CustomLog a %p");
    CHECK_INT(config.needs_local_address, true);
}

TEST(a_wrong_address_or_name_is_explained) {
    CHECK_ERROR(host("example.com:80", ""), 1, "a name goes in ServerName");
    CHECK_ERROR(host("::1", ""), 1, "goes in brackets");
    CHECK_ERROR(host("[::1", ""), 1, "write * or an IP address");
    CHECK_ERROR(host("80", ""), 1, "as in *:80");
    CHECK_ERROR(host("*:0", ""), 1, "from 1 to 65535");
    CHECK_ERROR(host("*:65536", ""), 1, "from 1 to 65535");
    CHECK_ERROR(host("*", "ServerName *.a"), 2, "goes in ServerAlias");
    CHECK_ERROR(host("*", "ServerName http://a/"), 2, "with no path");
    CHECK_ERROR(host("*", "ServerName a:b"), 2, "from 1 to 65535");
    CHECK_ERROR(host("*", "ServerName bücher.example"), 2, "xn--");
    CHECK_ERROR(host("*", "ServerAlias a, b"), 2, "ServerAlias a,: a name is");
    CHECK_ERROR(host("*", "ServerAlias a:80"), 2, "no scheme or port");
    CHECK_ERROR(host("*", printed("ServerAlias %s", repeated("a", 256))), 2, "255 bytes");
}

TEST(a_misplaced_line_is_explained) {
    CHECK_ERROR("ServerAlias a", 1, "it belongs inside <VirtualHost>");
    CHECK_ERROR(host("*", host("*", "")), 2, "<VirtualHost> is not allowed inside <VirtualHost>");
    CHECK_ERROR(host("*", "ErrorLog a"), 2,
                "ErrorLog is not allowed inside <VirtualHost>; it belongs at the top level, where "
                "it holds for all hosts");
    CHECK_ERROR(printed("%s%s", host("*", "LogFormat %h own"), host("*:1", "CustomLog a own")), 5,
                "no LogFormat has the nickname");
}

TEST(two_hosts_of_one_address_cannot_have_one_name) {
    CHECK_ERROR(printed("%s%s", host("*:1", "ServerName a"), host("*:2 *:1", "ServerAlias A.")), 5,
                "another <VirtualHost *:1> already has the name a, at main.conf:2");
    CHECK_ERROR(printed("%s%s", host("*", "ServerAlias a*"), host("*", "ServerAlias a*")), 5,
                "already has the name a*");
}

TEST(what_no_request_can_reach_gets_a_warning) {
    ACCEPT(printed("%s%s", host("*:1", "ServerAlias *.a"), host("*:1", "ServerName b.a")));
    CHECK_CONTAINS(warnings(),
                   "main.conf:5: requests for b.a on *:1 go to the host at main.conf:1");
    ACCEPT(printed("%s%s", host("*:1", "ServerName a"), host("*:1", "")));
    CHECK_CONTAINS(warnings(), "main.conf:4: this host gets no request on *:1");
    ACCEPT(host("*:2", ""));
    CHECK_CONTAINS(warnings(), "main.conf:1: no connection reaches <VirtualHost *:2>");
    ACCEPT(printed("%s%s", host("127.0.0.1", ""), host("*:1", "")));
    CHECK_CONTAINS(warnings(), "main.conf:4: no connection reaches <VirtualHost *:1>");
    ACCEPT(printed("Listen 0.0.0.0:2\n%s", host("[::1]:2", "")));
    CHECK_CONTAINS(warnings(), "no connection reaches <VirtualHost [::1]:2>");
    ACCEPT(
        printed("Listen 2\nListen 0.0.0.0:3\n%s", host("* *:2 [::1] 10.0.0.1:2 10.0.0.1:3", "")));
    CHECK_STRING(warnings(), "");
}

static const char *numbered(const char *before, const char *after, int count) {
    char *text = repeated(" ", (size_t)count * (strlen(before) + strlen(after) + 8)), *end = text;
    for (int i = 1; i <= count; i++)
        end = stpcpy(end, printed("%s%d%s", before, i, after));
    return text;
}

TEST(the_limits_are_enforced) {
    ACCEPT(host("*", numbered("ServerAlias a*", "\n", 100)));
    CHECK_CONTAINS(read_lines(host("*", numbered("ServerAlias a*", "\n", 101))), "100 wildcards");
    const char *start = "<VirtualHost *:1>\nCustomLog ", *end = " common\n</VirtualHost>\n";
    ACCEPT(numbered(start, end, 2000));
    CHECK_ERROR(numbered(start, end, 2001), 6002, "more than 2000 files");
    CHECK_CONTAINS(read_lines(printed("%s%s", numbered("<Location /", ">\n</Location>\n", 500),
                                      repeated(host("*", ""), 500))),
                   "inherit more than 250000 locations");
}

TEST(the_host_header_chooses_before_the_handshake) {
    ACCEPT(printed("%s%s", host("*:80", "ServerName a"), host("*:80", "ServerName b")));
    const struct host_config *a = &config.hosts[1], *b = &config.hosts[2];
    struct host_key key = host_key("10.0.0.1", 80);
    CHECK(config_host_of_request(&config, key, a, "B:80") == b);
    CHECK(config_host_of_request(&config, key, b, "unknown") == a);
    CHECK(config_host_of_request(&config, key, b, NULL) == b);
    CHECK(config_host_of_request(&config, key, NULL, NULL) == a);
    CHECK(config_host_of_request(&config, (struct host_key){0}, b, "b") == config.hosts);
}

TEST(the_logs_name_the_host_and_what_was_asked_for) {
    ACCEPT(host("*:80", "ServerName a"));
    char memory[MAX_HOST_NAME_BYTES + 1];
    CHECK_STRING(host_asked_name(&config.hosts[1], "Other.:80", memory), "other");
    CHECK_STRING(host_asked_name(&config.hosts[1], "", memory), "a");
    CHECK_STRING(host_asked_name(&config.hosts[1], NULL, memory), "a");

    union address peer = address_of_local_client();
    struct text text = TEXT_IN(memory);
    log_context_add(&text, &peer, "1", NULL, NULL);
    log_context_add(&text, &peer, "2", &config.hosts[1], "GET /");
    CHECK_STRING(text_end(&text), "[client 127.0.0.1:0] [id 1] "
                                  "[client 127.0.0.1:0] [id 2] [host a:80] [route GET /] ");
}
