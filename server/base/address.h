/* An IPv4 or IPv6 socket address. */
#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* The address used for a Unix socket's client, which has none: 127.0.0.1, port 0. */
static inline union address address_of_local_client(void) {
    return (union address){
        .v4 = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)}};
}

static inline socklen_t address_size(const union address *address) {
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

static inline unsigned address_port(const union address *address) {
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

/* The four bytes of an IPv4 address, or NULL for IPv6. An IPv4-mapped address counts as IPv4. */
static inline const void *address_ipv4(const union address *address) {
    if (address->any.sa_family == AF_INET)
        return &address->v4.sin_addr;
    return IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr) ? &address->v6.sin6_addr.s6_addr[12] : NULL;
}

/* Formats the IP address, without the port. */
static inline const char *address_ip_text(const union address *address,
                                          char host[INET6_ADDRSTRLEN]) {
    const void *ipv4 = address_ipv4(address);
    return ipv4 ? inet_ntop(AF_INET, ipv4, host, INET6_ADDRSTRLEN)
                : inet_ntop(AF_INET6, &address->v6.sin6_addr, host, INET6_ADDRSTRLEN);
}

/* Parses an IP address, and sets the port to 0. False if the text is not an IP address. */
static inline bool address_read(union address *address, const char *text) {
    *address = (union address){.v6 = {.sin6_family = AF_INET6}};
    if (inet_pton(AF_INET6, text, &address->v6.sin6_addr) == 1)
        return true;
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET};
    return inet_pton(AF_INET, text, &address->v4.sin_addr) == 1;
}
