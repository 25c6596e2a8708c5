/* Chooses a host in httpd's two steps: by the address that a client connected to, then by name. */
#pragma once

#include "base/address.h"
#include "base/text.h"

#include <stdbool.h>

struct config;

enum {
    MAX_HOST_NAME_BYTES = 255,
    HOST_ADDRESS_BYTES = INET6_ADDRSTRLEN + 8, /* printed, with its brackets and port */
};

/* One of a <VirtualHost> line's. */
struct host_address {
    struct in6_addr ip; /* IPv4 in its mapped form; all zero: any */
    uint16_t port;      /* 0: any */
};

/* What a connection keeps of its local address. It holds for one config, and all zero leads to the
 * main server. */
struct host_key {
    uint16_t group; /* an index into config.groups */
    uint16_t port;  /* 0 on a Unix socket, and unless config.needs_local_address */
};

struct host_name {
    const char *text;
    const struct host_config *host;
};

struct host_names {
    struct host_name *items;
    size_t count;
};

/* The hosts of one address. */
struct host_group {
    struct host_address address;
    const struct host_config **hosts; /* in the order of the file, so the default is first */
    size_t host_count;
    struct host_names plain;    /* sorted: whole names, and those like *.example.com */
    struct host_names patterns; /* with any other wildcards, in the order of the file */
    /* The first without a ServerName, which takes the top level's as in httpd; or NULL. */
    const struct host_config *nameless;
};

/* A Unix socket's is that of `*`. */
struct host_address host_address_of(const union address *address);
int host_address_compare(const struct host_address *a, const struct host_address *b);
void host_address_print_ip(struct text *text, const struct host_address *address);
void host_address_print(struct text *text, const struct host_address *address);

/* `local` is what getsockname gave; of a Unix socket only the family is read. */
struct host_key config_find_host_key(const struct config *config, const union address *local);

/* `name` is a client's, as in Host or SNI, and needs no NUL: it may have any bytes, a port and a
 * dot at its end. With a size of 0, or a name that no host has, it gives the host key's default
 * host.
 */
const struct host_config *config_choose_host(const struct config *config, struct host_key host_key,
                                             const char *name, size_t size);

/* Writes the name as hosts' names are kept: in small letters, with no port and no dot at its end.
 * False if it is empty, too long or has a NUL. */
bool host_name_tidy(char tidy[MAX_HOST_NAME_BYTES + 1], const char *name, size_t size);

/* The first of the group's hosts to have that tidy name, or NULL. */
const struct host_config *host_group_find(const struct host_group *group, const char *name);
