/* The settings of one serving process: checked, merged, with defaults filled in. Read-only.
 *
 * There are three scopes: the server, a host and a location. Each holds the structs of the features
 * in features/, and each feature's header has the rows of its directives beside its structs. */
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

/* A host has one for each path of its own <Location> sections, and one for each of the top level's.
 * Until they are merged, the same struct holds one section as it is written. */
struct location_config {
    const struct host_config *host;
    struct word path;  /* "/", or with no slash at its end */
    const char *label; /* the host's label, then the path */
    size_t order;      /* in the file */

    struct location_handler handler;
    struct location_limits limits;
    struct location_filters filters;
    struct location_access access;
    struct location_redirects redirects;
    struct location_module_lines module_lines;
};

/* The main server, or a <VirtualHost>. */
struct host_config {
    struct source_pos pos; /* of its section */
    bool is_virtual;
    const char *label; /* unique, like "example.com:443"; "" for the main server */
    struct host_address *addresses;
    size_t address_count;

    struct word name;           /* its ServerName, in lower case and with no scheme or port */
    bool is_https;              /* its ServerName says so, as behind a proxy that ends TLS */
    uint16_t port;              /* of its ServerName, or 0 */
    const char *canonical_name; /* its name, else the main server's, else the machine's */
    struct word *aliases;
    size_t alias_count;

    struct tls_config tls;
    struct host_protocols protocols;
    struct host_logs logs;
    struct host_redirects redirects;
    struct indexes error_documents; /* its own lines, into config.error_documents */
    struct indexes module_lines;    /* its own that stand outside any <Location> */

    /* A location's values that are given outside any <Location>. "/" inherits them. */
    struct location_config location_defaults;
    const struct location_config *locations; /* a run of config.locations; the first is "/" */
    size_t location_count, longest_location;
};

struct config {
    struct arena arena;
    const struct document *document; /* borrowed: strings and positions point into it */
    struct diagnostics warnings;     /* of what is allowed, but likely a mistake */
    bool needs_local_address;        /* some feature must know each connection's local address */
    bool has_redirects;

    struct process_config process;
    struct lifecycle_config lifecycle;
    struct listen_options listen;
    struct connection_config connections;
    struct request_limits limits;
    struct http2_config http2;
    struct logs_config logs;
    struct executor_settings alarm_defaults; /* what stands at the top level; else UNSET */

    /* Arrays are in the order of the file, unless they say otherwise. */
    struct host_config *hosts;         /* the main server is first */
    struct host_group *groups;         /* the main server's, then by address */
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

/* Reports every error. The config is usable if none was added, and needs freeing either way. */
void config_build(struct config *config, const struct document *document, struct diagnostics *diag);
void config_free(struct config *config);
