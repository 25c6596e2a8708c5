/* Chooses a host in httpd's two steps: by the address that a client connected to, then by name. */
#pragma once

#include "base/address.h"
#include "base/diagnostics.h"
#include "base/text.h"

#include <stdbool.h>

struct config;

enum {
    MAX_HOST_NAME_BYTES = 255,
    HOST_ADDRESS_BYTES = INET6_ADDRSTRLEN + 8, /* printed, with its brackets and port */
};

/* One address of a <VirtualHost> line. */
struct host_address {
    struct in6_addr ip; /* IPv4 in its mapped form; all zero: any */
    uint16_t port;      /* 0: any */
};

/* A connection's local address, reduced to what choosing a host needs. A key is valid for one
 * config only. A zeroed key selects the main server. */
struct host_key {
    uint16_t group; /* an index into config.groups */
    uint16_t port;  /* 0 on a Unix socket, or if config.needs_local_address is false */
};

struct host_name {
    const char *text;
    const struct host_config *host;
    const struct source_pos *pos;
};

struct host_names {
    struct host_name *items;
    size_t count;
};

/* The hosts of one address. */
struct host_group {
    struct host_address address;
    const struct host_config **hosts; /* in file order; the first is the default host */
    size_t host_count;
    struct host_names plain;    /* sorted: exact names, and names like *.example.com */
    struct host_names patterns; /* names with other wildcards, in file order */
    /* The first host without a ServerName, which gets the top level's name as in httpd; or NULL. */
    const struct host_config *nameless;
};

/* A Unix socket gives the same address as `*`. */
struct host_address host_address_of(const union address *address);
int host_address_compare(const struct host_address *a, const struct host_address *b);
void host_address_print(struct text *text, const struct host_address *address);

/* `local` comes from getsockname. For a Unix socket, only the family is read. */
struct host_key config_find_host_key(const struct config *config, const union address *local);

/* `name` comes from the client, in Host or SNI. It need not end with a NUL, and may have any bytes,
 * a port and a trailing dot. If `size` is 0 or no host has the name, returns the default host of
 * the key's group. */
const struct host_config *config_choose_host(const struct config *config, struct host_key host_key,
                                             const char *name, size_t size);

/* Writes the name in the form that hosts' names are stored in: lower case, without port or trailing
 * dot. False if the name is empty, too long or has a NUL. */
bool host_name_normalize(char normalized[MAX_HOST_NAME_BYTES + 1], const char *name, size_t size);

/* The name that the client has asked for, normalised in `memory`. If `asked` is NULL or no name,
 * returns the host's canonical name. */
const char *host_asked_name(const struct host_config *host, const char *asked,
                            char memory[MAX_HOST_NAME_BYTES + 1]);

/* The group's first host that matches `name`, or NULL. `name` must come from host_name_normalize.
 */
const struct host_config *host_group_find(const struct host_group *group, const char *name);
