/* Which addresses the words of "Require ip" stand for. */
#include "base/list.h"
#include "base/subnet.h"
#include "reading.h"
#include "suite.h"

#include <string.h>

SUITE(.name = "subnets", .after_each = reading_end);

static const union address *at(const char *host) {
    static union address addresses[2];
    static size_t turn;
    union address *address = &addresses[turn++ % 2];
    bool is_v6 = strchr(host, ':') != NULL;
    *address = (union address){.any.sa_family = is_v6 ? AF_INET6 : AF_INET};
    CHECK(is_v6 ? inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1
                : inet_pton(AF_INET, host, &address->v4.sin_addr) == 1);
    return address;
}

TEST(a_range_holds_its_first_and_last_address_and_neither_neighbour) {
    static const char *const cases[][5] = {
        {"10.1.2.3", "10.1.2.2", "10.1.2.3", "10.1.2.3", "10.1.2.4"},
        {"10", "9.255.255.255", "10.0.0.0", "10.255.255.255", "11.0.0.0"},
        {"10.1", "10.0.255.255", "10.1.0.0", "10.1.255.255", "10.10.0.0"},
        {"10.1.2.", "10.1.1.255", "10.1.2.0", "10.1.2.255", "10.1.3.0"},
        {"172.16.0.0/12", "172.15.255.255", "172.16.0.0", "172.31.255.255", "172.32.0.0"},
        {"172.20.1.1/12", "172.15.255.255", "172.16.0.0", "172.31.255.255", "172.32.0.0"},
        {"10.0.0.8/255.255.255.248", "10.0.0.7", "10.0.0.8", "10.0.0.15", "10.0.0.16"},
        {"10.0.0.8/31", "::ffff:10.0.0.7", "::ffff:10.0.0.8", "10.0.0.9", "::10.0.0.8"},
        {"0.0.0.0/0", "::", "0.0.0.0", "255.255.255.255", "::1"},
        {"::/0", "0.0.0.0", "::", "ffff::ffff", "::ffff:1.2.3.4"},
        {"2001:DB8::1", "2001:db8::", "2001:db8::1", "2001:db8::1", "2001:db8::2"},
        {"fe80::/10", "fe7f:ffff::", "fe80::", "febf:ffff::ffff", "fec0::"},
    };
    for (size_t i = 0; i < array_length(cases); i++) {
        struct subnet subnet;
        char seen[5] = {0};
        REQUIRE(CHECK(subnet_read(&subnet, cases[i][0]) == NULL));
        for (size_t k = 0; k < 4; k++)
            seen[k] = subnet_holds(&subnet, at(cases[i][k + 1])) ? 'x' : '-';
        check_string(ORIGIN(cases[i][0]), seen, "-xx-");
    }
}

TEST(what_is_not_a_range_is_an_error_that_names_the_cause) {
    static const char *const cases[][2] = {
        {"example.org", "not an IP address"},
        {"10.1.2.3.4", "not an IP address"},
        {"10.1.2.3.", "not an IP address"},
        {"10.256", "not an IP address"},
        {"010.1.2.3", "not an IP address"},
        {"10..1", "not an IP address"},
        {"10.1.*", "not an IP address"},
        {".", "not an IP address"},
        {"\"\"", "not an IP address"},
        {"/8", "not an IP address"},
        {"10.1/16", "not an IP address"},
        {"10.1.2.3,10.1.2.4", "not an IP address"},
        {"[::1]", "not an IP address"},
        {"1111:2222:3333:4444:5555:6666:7777:8888:9999:aaaa", "not an IP address"},
        {"10.0.0.0/33", "more bits"},
        {"10.0.0.0/264", "more bits"},
        {"::/129", "more bits"},
        {"10.0.0.0/", "neither a number of bits"},
        {"10.0.0.0/-1", "neither a number of bits"},
        {"::/255.0.0.0", "neither a number of bits"},
        {"10.0.0.0/0.0.0.255", "a gap"},
        {"::ffff:10.0.0.1", "write it as IPv4"},
    };
    for (size_t i = 0; i < array_length(cases); i++)
        check_error(ORIGIN(cases[i][0]),
                    printed("<Location /a>\nRequire ip 10 %s\n</Location>", cases[i][0]), 2,
                    cases[i][1]);
}

TEST(loopback_and_same_host_see_through_a_dual_stack_listener) {
    CHECK(address_is_loopback(at("127.255.0.1")));
    CHECK(address_is_loopback(at("::ffff:127.0.0.1")));
    CHECK(address_is_loopback(at("::1")));
    CHECK(!address_is_loopback(at("128.0.0.1")));
    CHECK(!address_is_loopback(at("7f00::1")));
    CHECK(address_has_same_ip(at("::ffff:192.0.2.1"), at("192.0.2.1")));
    CHECK(!address_has_same_ip(at("192.0.2.1"), at("192.0.2.2")));
}
