/* Parses and matches address ranges, in the syntax of httpd's "Require ip". */
#include "base/subnet.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char NO_ADDRESS[] =
    "is not an IP address, like 10.1.2.3, 10.1, 10.0.0.0/8 or fd00::/8";

static const char *read_mask(struct subnet *subnet, const char *text) {
    size_t digits = strspn(text, "0123456789");
    struct in_addr mask;
    if (digits > 0 && digits <= 3 && !text[digits]) {
        long bits = strtol(text, NULL, 10);
        subnet->bits = (unsigned char)bits;
        return bits <= subnet->size * 8L ? NULL : "has more bits than its address";
    }
    if (subnet->size != 4 || inet_pton(AF_INET, text, &mask) != 1)
        return "has neither a number of bits nor an IPv4 mask after its /";
    uint32_t free_bits = ~ntohl(mask.s_addr);
    subnet->bits = (unsigned char)__builtin_popcount(mask.s_addr);
    return (free_bits & (free_bits + 1)) ? "has a mask with a gap in it" : NULL;
}

/* "10.1" and "10.1." are 10.1.0.0/16. */
static const char *read_partial(struct subnet *subnet, char *host) {
    size_t size = strlen(host), numbers = 1;
    if (size > 0 && host[size - 1] == '.')
        host[size - 1] = '\0';
    for (const char *at = host; (at = strchr(at, '.')); at++)
        numbers++;
    if (numbers > 3)
        return NO_ADDRESS;
    char whole[INET6_ADDRSTRLEN + sizeof ".0.0.0"];
    snprintf(whole, sizeof whole, "%s%s", host, &".0.0.0"[2 * (numbers - 1)]);
    *subnet = (struct subnet){.size = 4, .bits = (unsigned char)(numbers * 8)};
    return inet_pton(AF_INET, whole, subnet->bytes) == 1 ? NULL : NO_ADDRESS;
}

static struct subnet host_of(const union address *address) {
    const void *ipv4 = address_ipv4(address);
    struct subnet host = {.size = ipv4 ? 4 : 16, .bits = ipv4 ? 32 : 128};
    memcpy(host.bytes, ipv4 ? ipv4 : &address->v6.sin6_addr, host.size);
    return host;
}

const char *subnet_read(struct subnet *subnet, const char *text) {
    char host[INET6_ADDRSTRLEN] = {0};
    size_t size = strcspn(text, "/");
    if (size >= sizeof host)
        return NO_ADDRESS;
    memcpy(host, text, size);
    union address address;
    if (!address_read(&address, host))
        return text[size] ? NO_ADDRESS : read_partial(subnet, host);
    *subnet = host_of(&address);
    if (address.any.sa_family == AF_INET6 && subnet->size == 4)
        return "is an IPv4 address in IPv6's form; write it as IPv4";
    return text[size] ? read_mask(subnet, text + size + 1) : NULL;
}

bool subnet_holds(const struct subnet *subnet, const union address *address) {
    struct subnet host = host_of(address);
    unsigned whole = subnet->bits / 8U, rest = subnet->bits % 8U;
    return host.size == subnet->size && memcmp(host.bytes, subnet->bytes, whole) == 0 &&
           (rest == 0 || (host.bytes[whole] ^ subnet->bytes[whole]) >> (8 - rest) == 0);
}

bool address_is_loopback(const union address *address) {
    static const struct subnet v4 = {4, 8, {127}}, v6 = {16, 128, {[15] = 1}};
    return subnet_holds(&v4, address) || subnet_holds(&v6, address);
}

bool subnet_is_localhost(const struct subnet *subnet) {
    union address v4 = address_of_local_client();
    union address v6 = {.v6 = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback}};
    return (subnet->bits >= 8 && subnet_holds(subnet, &v4)) ||
           (subnet->bits == 128 && subnet_holds(subnet, &v6));
}

bool address_has_same_ip(const union address *a, const union address *b) {
    struct subnet host = host_of(a);
    return subnet_holds(&host, b);
}
