/* The settings of one serving process: checked, merged, with defaults filled in. Read-only. */
#pragma once

#include "base/subnet.h"
#include "base/text.h"
#include "config/alarm_kinds.h"
#include "config/document.h"
#include "config/host_lookup.h"
#include "config/log_format.h"
#include "config/plugins.h"
#include "config/redirects.h"
#include "config/tls.h"

#include <stdint.h>

/* Numbers are all int64_t, so that one table can describe them. This marks one not given. */
#define UNSET INT64_MIN

struct listen_config {
    struct word written;
    const char *path; /* of a Unix socket, whose address is all zero; else NULL */
    union address address;
    bool dual_stack; /* a bare port: IPv4 and IPv6 */
    bool is_secure;
};

/* Whether one socket serves for both. */
bool listen_is_same(const struct listen_config *a, const struct listen_config *b);

/* Who may connect to the Unix sockets. */
struct socket_access {
    struct word written_mode, group;
    unsigned mode;
    int64_t gid; /* UNSET: the one that a new file gets */
};

struct module_config {
    struct source_pos pos;
    const char *name, *path;
};

/* Whom a generation runs as. */
struct account {
    struct word user, group;
    int64_t uid, gid;  /* UNSET: unchanged */
    const char *login; /* for the supplementary groups; NULL if the user has no entry */
};

/* In the order of their names in the directive table. */
enum growth {
    GROWTH_EAGER,
    GROWTH_LAZY,
};

enum reject_policy {
    REJECT_ABORT,
    REJECT_DISCARD,
    REJECT_DISCARD_OLDEST,
    REJECT_CALLER_RUNS,
};

enum queue_policy {
    QUEUE_FIFO,
    QUEUE_CODEL,
};

struct executor_settings {
    int64_t min_spare_threads, max_threads, max_idle_ms, max_queue_size;
    int64_t growth, reserved_threads;
    int64_t offer_timeout_ms, reject_policy;
    int64_t queue_policy, codel_target_ms, codel_interval_ms;
    int64_t queue_timeout_ms, run_timeout_ms, stuck_threshold_ms, stall_threshold_ms; /* 0: off */
    struct alarm_rule alarms[ALARM_KINDS];
    int64_t alarm_clear_ms;
    struct word thread_name_prefix;
    int64_t thread_nice, thread_stack_bytes;
};

enum {
    DEFAULT_EXECUTOR,
    ADMIN_EXECUTOR,
    BUILT_IN_EXECUTORS,
    MAX_WRAPPERS = 8, /* of one executor */
};

struct wrapper_config {
    struct word name;
    size_t module;
};

struct executor_config {
    struct word name;
    struct executor_settings written; /* UNSET where the file is silent */
    struct executor_settings effective;
    struct wrapper_config *wrappers; /* outermost first */
    size_t wrapper_count;
    /* Not NULL once a module is known to have put a pool of its own here. It takes loading the
     * module to know, so `effective` takes no account of it. */
    const struct pool_terms *terms;
};

enum requirement_kind {
    REQUIRE_NOBODY,
    REQUIRE_ANYBODY,
    REQUIRE_LOCAL,
    REQUIRE_IP,
    REQUIRE_PROVIDER, /* a module's, if one turns out to have that name */
};

/* A Require line. */
struct requirement {
    struct word name;
    const char *const *words; /* after the name, ending with NULL */
    const char *path;         /* of its location */
    const struct host_config *host;
    size_t section; /* tells apart two of one path */
    enum requirement_kind kind;
    const struct subnet *subnets;
    size_t subnet_count;
    const struct requirement *next; /* for the same path */
};

/* Into one of the config's arrays. */
struct indexes {
    size_t *items;
    size_t count;
};

/* The deferred lines of one host that stand in the <Location> of one path, or outside any. */
struct deferred_group {
    struct indexes lines; /* by name, and then in the order of the file; never empty */
    size_t number;        /* the same wherever these lines hold, and below config.deferred_count */
    const struct deferred_group *outer; /* the next to hold there, with a lower scope_rank */
};

/* A CustomLog line. */
struct access_log_config {
    struct word format_name; /* a nickname or a format */
    struct log_format format;
    size_t file; /* an index into config.logs */
};

/* The main server, or a <VirtualHost>. */
struct host_config {
    struct source_pos pos; /* of its section */
    bool is_virtual;
    const char *label; /* unique, like "example.com:443"; "" for the main server */
    struct host_address *addresses;
    size_t address_count;

    struct word name;           /* its ServerName, tidy and with no scheme or port */
    bool is_https;              /* by its ServerName, as behind a proxy that ends TLS */
    uint16_t port;              /* of its ServerName, or 0 */
    const char *canonical_name; /* that name, else the main server's, else the machine's */
    struct word *aliases;
    size_t alias_count;

    /* What the table stores here is the main server's where the section is silent. */
    int64_t body_limit; /* where no location gives one */

    struct tls_config tls;
    struct protocols protocols;
    struct access_log_config *access_logs; /* its own, or else the main server's */
    size_t access_log_count;
    struct redirect_list redirects; /* those outside any <Location>; then come the main server's */
    size_t redirect_count;          /* of all its own lines */
    size_t *error_documents;        /* its own: indexes into config.error_documents */
    size_t error_document_count;
    struct indexes formats;  /* its own LogFormat lines */
    struct indexes deferred; /* its own that stand outside any <Location> */

    const struct location_config *locations; /* a run of config.locations; the first is "/" */
    size_t location_count, longest_location;
};

/* A host has one for each path of its own sections, and one for each of the top level's. */
struct location_config {
    const struct host_config *host;
    struct word path;                   /* "/", or with no slash at its end */
    const char *label;                  /* the host's label, then the path */
    size_t order;                       /* in the file */
    struct word handler, executor_name; /* only if the host's own sections give them */
    int64_t body_limit;                 /* 0: none */
    struct {
        struct indexes requirements, filters, deferred;
    } written; /* in a section; it means nothing once the sections are merged */

    /* Merged with the top level's of that path and the locations around it, like body_limit. */
    const struct location_config *mount; /* with the SetHandler, maybe the main server's; or NULL */
    size_t module;                       /* an index into config.modules, if there is a mount */
    size_t executor;                     /* an index into config.executors */
    bool names_executor;                 /* that is named at the mount, or inside it */
    const size_t *filters;               /* indexes into config.filters, outermost first */
    size_t filter_count;
    const struct requirement *requirements; /* the first of those that apply; NULL if none does */
    struct guards *guards; /* for guard_order.c; NULL if no Require or AuthUserFile applies */
    struct location_redirects redirects;
    const struct deferred_group *deferred; /* the innermost that holds here, or NULL */
};

struct filter_config {
    struct word name;
    const struct host_config *host;
    const struct location_config *location; /* of that host and its path; NULL after an error */
    size_t module;
};

enum error_action {
    ERROR_DEFAULT,
    ERROR_MESSAGE,
    ERROR_FILE,
    ERROR_REDIRECT,
};

struct error_document_config {
    struct source_pos pos;
    const struct host_config *host;
    const char *location; /* its path; NULL outside any */
    int status;
    enum error_action action;
    const char *text; /* the message, the decoded path or the URL */
    const char *type; /* of a message or a file */
};

/* A directive that the core does not know. A module may, once it is loaded. */
struct deferred {
    const struct node *node;
    const struct host_config *host;
    const char *path; /* of its location; NULL outside any */
    size_t group;     /* the number of its deferred_group */
};

/* A log beside the error log. */
struct log_config {
    struct word path;
};

/* One stage of RequestReadTimeout. Each `min_rate` bytes add a second, up to `max_ms`. */
struct read_timeout {
    int64_t initial_ms, max_ms, min_rate; /* 0: no limit, no cap, no extension */
};

struct config {
    struct arena arena;
    const struct document *document; /* borrowed: strings and places point into it */
    struct diagnostics warnings;          /* of what is allowed, and likely a mistake */

    struct word runtime_dir, spool_dir, error_log;
    int64_t log_level, stats_interval_ms;
    int64_t io_threads, max_connections; /* UNSET: what the machine allows */
    int64_t listen_backlog;
    struct socket_access socket_access;
    int64_t timeout_ms, keep_alive, keep_alive_timeout_ms, max_keep_alive_requests;
    struct read_timeout handshake_timeout, head_timeout, body_timeout;
    int64_t max_streams, stream_window; /* of HTTP/2 */
    int64_t limit_line, limit_field_size, limit_fields, max_buffered_bodies;
    int64_t graceful_timeout_ms, watchdog_timeout_ms; /* 0: none */
    int64_t start_timeout_ms, crash_drain_timeout_ms, shutdown_delay_ms;
    struct account account;

    struct host_config *hosts; /* the main server, then the file's */
    struct host_group *groups; /* the main server's, then by address */
    size_t host_count, group_count;
    bool has_redirects;
    bool needs_local_address; /* of each connection */
    struct listen_config *listens;
    struct module_config *modules;
    struct executor_config *executors; /* "default", "admin", then the file's */
    struct location_config *locations; /* sorted by host, then by path */
    struct log_config *logs;           /* the files of CustomLog, each once; then collectors' */
    struct named_format *formats;
    size_t listen_count, module_count, executor_count, location_count, log_count, access_log_count,
        format_count;
    struct plugin_config *collectors, *notifiers, *centres;
    size_t collector_count, notifier_count, centre_count;
    struct executor_settings alarm_defaults; /* what stands at the top level; else UNSET */
    struct filter_config *filters;           /* in the order of the file */
    size_t filter_count;
    struct requirement *requirements; /* in the order of the file */
    size_t requirement_count;
    struct error_document_config *error_documents; /* in the order of the file */
    size_t error_document_count;
    struct deferred *deferred; /* none if there is no module */
    size_t deferred_count;
};

/* Reports every error. The config is usable if none was added, and needs freeing either way. */
void config_build(struct config *config, const struct document *document, struct diagnostics *diag);
void config_free(struct config *config);

/* Whether what stands in that host and in the <Location> of that path, or outside any if `path` is
 * NULL, holds at `location`: 0 if not, else its precedence. The higher wins, and among equals the
 * later in the file. A longer path is higher, and at one path a host is above the top level. */
size_t scope_rank(const struct host_config *host, const char *path,
                  const struct location_config *location);

/* In httpd, <Location /a/> does not cover /a. So if a guard is written in such a section, a request
 * for /a itself must also pass the guard of the location around it, which this returns. Else NULL.
 */
const struct location_config *location_outer_guard(const struct location_config *location,
                                                   size_t path_size);

/* Whether a client that one of them lets in is sure to be let in by the other. */
bool locations_have_same_guards(const struct location_config *a, const struct location_config *b);

/* The group's last line of that name, in any letter case; or NULL. */
const struct deferred *deferred_find(const struct config *config,
                                     const struct deferred_group *group, const char *name);

/* In any letter case; or -1. */
int config_executor_index(const struct config *config, const char *name);
/* The same. If there is none, it adds what to tell the user to `problem`. */
bool config_find_executor(const struct config *config, const char *name, size_t *index,
                          struct text *problem);

/* The host's longest location that covers the path, on segment boundaries. Never NULL. */
const struct location_config *host_locate(const struct host_config *host, const char *path,
                                          size_t size);
