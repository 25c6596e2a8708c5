/* How <Location> sections merge, and which location a path matches. */
#include "base/list.h"
#include "reading.h"
#include "suite.h"

#include <malloc.h>
#include <string.h>

SUITE(.name = "locations", .after_each = reading_end);

static const char *location(const char *path, const char *content) {
    return printed("<Location \"%s\">\n%s\n</Location>\n", path, content);
}

static const char *located(const char *path) {
    return host_locate(config.hosts, path, strlen(path))->path.text;
}

static const char *settings_at(const char *path) {
    const struct location_config *found = host_locate(config.hosts, path, strlen(path));
    return printed("%s at %s on %s, limit %d",
                   found->handler.mount ? config.modules[found->handler.module].name : "-",
                   found->handler.mount ? found->handler.mount->path.text : "-",
                   config.executors[found->handler.executor].name.text, (int)found->limits.body);
}

TEST(the_longest_location_matches_on_segment_boundaries) {
    ACCEPT(printed("%s%s%s%s", location("/a", ""), location("/a-b", ""), location("/a/b/c", ""),
                   location("/é", "")));
    static const char *const cases[][2] = {
        {"/", "/"},
        {"/a", "/a"},
        {"/a/", "/a"},
        {"/ab", "/"},
        {"/A", "/"},
        {"/a-b/c", "/a-b"},
        {"/a/b", "/a"},
        {"/a/b/c", "/a/b/c"},
        {"/a/b/c/", "/a/b/c"},
        {"/a/b/cd", "/a"},
        {"/a/b/c/d/e/f/g/h", "/a/b/c"},
        {"/longer-than-any-location", "/"},
        {"/é/x", "/é"},
    };
    for (size_t i = 0; i < array_length(cases); i++)
        check_string(ORIGIN(cases[i][0]), located(cases[i][0]), cases[i][1]);
    CHECK_STRING(host_locate(config.hosts, "/a/b/c", 4)->path.text, "/a");
}

TEST(without_any_location_a_path_has_the_servers_settings) {
    ACCEPT("LimitRequestBody 9");
    CHECK_STRING(settings_at("/a"), "- at - on default, limit 9");
}

TEST(locations_merge_from_shortest_to_longest_in_any_order) {
    const char *parts[] = {
        "LoadModule x x.so\nLoadModule y y.so\nLimitRequestBody 1\n<Executor db>\n</Executor>\n",
        location("/", "SetHandler x"),
        location("/a", "Executor db\nLimitRequestBody 2"),
        location("/a/b", "SetHandler y\nLimitRequestBody 0"),
        location("/a/b/c/d", "SetHandler None\nExecutor default"),
    };
    for (size_t order = 0; order < 120; order++) {
        const char *left[array_length(parts)], *text = "";
        memcpy((void *)left, (void *)parts, sizeof parts);
        for (size_t count = array_length(parts), digits = order; count > 0; digits /= count--) {
            text = printed("%s%s", text, left[digits % count]);
            left[digits % count] = left[count - 1];
        }
        ACCEPT(text);
        REQUIRE(CHECK_STRING(settings_at("/z"), "x at / on default, limit 1") &&
                CHECK_STRING(settings_at("/a/z"), "x at / on db, limit 2") &&
                CHECK_STRING(settings_at("/a/b/c"), "y at /a/b on db, limit 0") &&
                CHECK_STRING(settings_at("/a/b/c/d/z"), "- at - on default, limit 0"));
    }
}

TEST(sections_of_one_path_combine_however_it_is_spelled) {
    ACCEPT(printed("LoadModule x x.so\n%s%s%s", location("/a/b", "LimitRequestBody 1"),
                   location("/a/b/", "SetHandler x\nExecutor admin"),
                   location("//a//b", "LimitRequestBody 2")));
    CHECK_INT(config.location_count, 2);
    CHECK_STRING(settings_at("/a/b"), "x at /a/b on admin, limit 2");
    CHECK_ERROR(printed("LoadModule x x.so\n%s%s", location("/a", "SetHandler x"),
                        location("/a/", "SetHandler x")),
                6, "/a already has a SetHandler at main.conf:3");
}

TEST(a_path_that_no_request_could_have_is_refused) {
    CHECK_ERROR(location("a", ""), 1, "<Location a>: the path must start with /");
    CHECK_ERROR(location("/a/*", ""), 1, "wildcards are not supported");
    CHECK_ERROR(location("/a/{id}", ""), 1, "parameters belong in the module's routes");
    CHECK_ERROR(location("/a%20b", ""), 1, "write the path decoded");
    CHECK_ERROR(location("/a/../b", ""), 1, ". or .. segment");
    CHECK_ERROR(location("/a/.", ""), 1, ". or .. segment");
    CHECK_CONTAINS(read_lines(location("a", "Executor b")), "main.conf:2: Executor: no");
    ACCEPT(location("/.well-known/...", ""));
}

TEST(an_unknown_module_or_executor_is_given_the_nearest) {
    CHECK_ERROR(printed("LoadModule notes n.so\n%s", location("/", "SetHandler note")), 3,
                "no LoadModule has the name \"note\"; did you mean \"notes\"?");
    CHECK_ERROR(printed("%s%s", location("/", "Executor defualt"), location("/a", "")), 2,
                "no <Executor> section has the name \"defualt\"; did you mean \"default\"?");
}

TEST(each_of_thousands_of_locations_is_found) {
    const int count = 3000;
    char *text = repeated(" ", (size_t)count * 64), *end = text;
    for (int i = count; i > 0; i--)
        end = stpcpy(end, location(printed("/n%d", i), printed("LimitRequestBody %d", i)));
    ACCEPT(text);
    for (int i = 1; i <= count; i++)
        REQUIRE(CHECK_STRING(settings_at(printed("/n%d/x", i)),
                             printed("- at - on default, limit %d", i)));
}

/* 1000 hosts each inherit 16 filters at "/", and `inner` at "/a". */
static size_t heap_bytes_with(const char *inner) {
    reading_end();
    size_t before = mallinfo2().uordblks;
    ACCEPT(printed("LoadModule m m.so\n%s%s%s",
                   location("/", printed("Filter%s", repeated(" m", 16))), location("/a", inner),
                   repeated("<VirtualHost *>\n</VirtualHost>\n", 1000)));
    return mallinfo2().uordblks - before;
}

TEST(a_longer_filter_chain_takes_no_more_memory_than_it_needs) {
    size_t without = heap_bytes_with(""), with = heap_bytes_with("Filter m");
    CHECK_INT(host_locate(&config.hosts[1], "/", 1)->filters.chain.count, 16);
    CHECK_INT(host_locate(&config.hosts[1], "/a", 2)->filters.chain.count, 17);
    CHECK(memory_is_checked || with <= without + 2 * sizeof(size_t[1000][17]));
}
