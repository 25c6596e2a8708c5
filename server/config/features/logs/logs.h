/* The error log and the access logs. */
#pragma once

#include "base/address.h"
#include "base/log.h"
#include "base/text.h"
#include "config/features/logs/format.h"
#include "config/schema/directive.h"

struct host_config;

struct logs_config {
    struct word error_log;
    int64_t level, stats_interval_ms, max_reported_routes;
    /* The first `access_file_count` are CustomLog's distinct paths, which only the front writes.
     * The rest are the collectors' logs, which only generations write. A path may be in both. */
    struct word *files;
    struct named_format *formats;
    size_t file_count, access_file_count, format_count;
    size_t access_log_count; /* of all hosts */
    void *file_numbers;      /* only while building: maps a path to its index + 1 */
};

/* A CustomLog line. */
struct access_log_config {
    struct word format_name; /* a nickname or a format */
    struct log_format format;
    size_t file; /* an index into logs_config.files */
};

struct host_logs {
    struct access_log_config *access_logs; /* the host's own logs, or else the main server's */
    size_t access_log_count;
    struct indexes formats; /* the host's LogFormat lines, in logs_config.formats */
};

/* Returns the absolute path. Adds an error if the path names a program or syslog. */
struct word log_path(struct builder *builder, const char *path, struct source_pos pos);
/* Returns the new file's index. */
size_t log_add_file(struct config *config, struct word path);

/* Adds the tags that name a request in the error log. `host` and `route` may be NULL. It takes no
 * lock and allocates nothing, so a signal handler may call it. */
void log_context_add(struct text *text, const union address *peer, const char *id,
                     const struct host_config *host, const char *route);

/* ---- Directives ---- */

void apply_error_log(struct builder *builder, const struct node *node);
void apply_log_format(struct builder *builder, const struct node *node);
void apply_custom_log(struct builder *builder, const struct node *node);
void finish_logs(struct builder *builder);

/* clang-format off */
static const struct directive log_rows[] = {
    {.name = "ErrorLog", .syntax = "FILE", .contexts = IN_SERVER, .apply = apply_error_log,
     .derived = "standard error",
     .help = "Where the server and its modules log"},
    {.name = "LogLevel", .contexts = IN_SERVER, STORED_IN(logs_config, level),
     AS_CHOICE(log_level_names, "emerg|alert|crit|error|warn|notice|info|debug"),
     .fallback = "warn",
     .help = "The least severe level that is logged; notices always are"},
    {.name = "LogFormat", .syntax = "FORMAT NICKNAME", .contexts = IN_SERVER | IN_HOST,
     .extra_words = 1, .apply = apply_log_format,
     .help = "Names a format for CustomLog"},
    {.name = "CustomLog", .syntax = "FILE FORMAT|NICKNAME", .contexts = IN_SERVER | IN_HOST,
     .extra_words = 1, .apply = apply_custom_log,
     .help = "Adds an access log; a host without one uses those of the top level"},
    {.name = "StatsLogInterval", .contexts = IN_SERVER, STORED_IN(logs_config, stats_interval_ms),
     AS_DURATION_OR_OFF, .fallback = "off",
     .help = "How often each executor's counters are written to the error log"},
    {.name = "MaxReportedRoutes", .contexts = IN_SERVER,
     STORED_IN(logs_config, max_reported_routes), AS_COUNT(0, 10000), .fallback = "250",
     .help = "Routes and jobs with figures of their own in reports and metrics; the rest are added up"},
    {0},
};
/* clang-format on */
