/* The settings of one generation: checked, merged, and with defaults filled in. Read-only once
 * built.
 *
 * There are three scopes: the server, a host and a location. Each scope's struct embeds the structs
 * of the features in features/. A feature's header defines those structs and the rows of its
 * directives, and build/features.c lists the features. */
#pragma once

#include "config/features/access/access.h"
#include "config/features/connections.h"
#include "config/features/error_documents.h"
#include "config/features/executors/executors.h"
#include "config/features/filters.h"
#include "config/features/handlers.h"
#include "config/features/hosts/hosts.h"
#include "config/features/http2.h"
#include "config/features/lifecycle.h"
#include "config/features/listen.h"
#include "config/features/locations.h"
#include "config/features/logs/logs.h"
#include "config/features/module_lines.h"
#include "config/features/modules.h"
#include "config/features/plugins/plugins.h"
#include "config/features/process.h"
#include "config/features/redirects.h"
#include "config/features/request_limits.h"
#include "config/features/tls.h"
#include "config/syntax/document.h"

/* The settings at one path of one host. A host has a location for each path in its own <Location>
 * sections and in the top level's. Before merging, this struct holds a single section as
 * written. */
struct location_config {
    const struct host_config *host;
    struct word path;  /* "/", or a path with no trailing slash */
    const char *label; /* the host's label, then the path */
    size_t order;      /* the section's position in the file */

    struct location_handler handler;
    struct location_limits limits;
    struct location_filters filters;
    struct location_access access;
    struct location_redirects redirects;
    struct location_module_lines module_lines;
};

/* The main server, or a <VirtualHost>. */
struct host_config {
    struct source_pos pos; /* of the <VirtualHost> line */
    bool is_virtual;
    const char *label; /* unique, like "example.com:443"; "" for the main server */
    struct host_address *addresses;
    size_t address_count;

    struct word name;           /* ServerName, in lower case, without scheme or port */
    bool is_https;              /* ServerName has https://, as behind a TLS proxy */
    uint16_t port;              /* from ServerName, or 0 */
    const char *canonical_name; /* `name`, else the main server's name, else the machine's */
    struct word *aliases;
    size_t alias_count;

    struct tls_config tls;
    struct host_protocols protocols;
    struct host_logs logs;
    struct host_redirects redirects;
    struct indexes error_documents; /* this host's lines, in config.error_documents */
    struct indexes module_lines;    /* this host's lines outside any <Location> */

    /* Per-location values that are set outside any <Location>. "/" inherits them. */
    struct location_config location_defaults;
    const struct location_config *locations; /* a slice of config.locations; the first is "/" */
    size_t location_count, longest_location;
};

struct config {
    struct arena arena;
    const struct document *document; /* borrowed: strings and positions point into it */
    struct diagnostics warnings;     /* about what is allowed but likely a mistake */
    bool needs_local_address;        /* some feature must know each connection's local address */
    bool has_redirects;

    struct process_config process;
    struct lifecycle_config lifecycle;
    struct listen_options listen;
    struct connection_config connections;
    struct request_limits limits;
    struct http2_config http2;
    struct logs_config logs;
    struct executor_settings alarm_defaults; /* alarm settings from the top level, or UNSET */

    /* Arrays are in file order unless noted. */
    struct host_config *hosts;         /* the main server is first */
    struct host_group *groups;         /* the main server's group, then sorted by address */
    struct location_config *locations; /* sorted by host, then by path */
    struct listen_config *listens;
    struct module_config *modules;
    struct module_line *module_lines;
    struct executor_config *executors; /* "default" and "admin" are first */
    struct plugin_config *collectors, *notifiers, *centres;
    struct filter_config *filters;
    struct requirement *requirements;
    struct error_document_config *error_documents;
    size_t host_count, group_count, location_count, listen_count, module_count, module_line_count,
        executor_count, collector_count, notifier_count, centre_count, filter_count,
        requirement_count, error_document_count;
};

/* Adds every error to `diag`. The config is usable only if there was none. Call config_free in
 * either case. */
void config_build(struct config *config, const struct document *document, struct diagnostics *diag);
void config_free(struct config *config);

/* The host that serves a request. The Host header chooses it, or without one the TLS handshake.
 * Both may be NULL. It is not in hosts/lookup.h since, to be inline, it needs struct config. */
static inline const struct host_config *
config_host_of_request(const struct config *config, struct host_key host_key,
                       const struct host_config *handshake_host, const char *host_header) {
    if (host_key.group == 0)
        return &config->hosts[0];
    if (handshake_host && !host_header)
        return handshake_host;
    return config_choose_host(config, host_key, host_header, host_header ? strlen(host_header) : 0);
}
