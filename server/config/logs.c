/* The ErrorLog, LogFormat and CustomLog directives. */
#include "base/files.h"
#include "base/list.h"
#include "base/must.h"
#include "base/nearest.h"
#include "config/apply.h"

#include <string.h>

#define COMMON "%h %l %u %t \"%r\" %>s %b"
#define COMBINED COMMON " \"%{Referer}i\" \"%{User-Agent}i\""

enum {
    MAX_ACCESS_LOGS = 16
};

struct named_format {
    const char *nickname;
    struct log_format format;
};

struct word log_path(struct builder *builder, const char *path, struct place place) {
    if (path[0] == '|' || strcmp(path, "syslog") == 0 || strncmp(path, "syslog:", 7) == 0)
        report_add(builder->report, place,
                   "a log cannot go to a program or to syslog; name a file, a FIFO or /dev/stdout");
    struct config *config = builder->config;
    return (struct word){path_resolve(&config->arena, config->document->root, path), place};
}

void apply_error_log(struct builder *builder, const struct node *node) {
    builder->config->error_log = log_path(builder, node->words[0], node->place);
}

static void add_format(struct builder *builder, const char *nickname, const char *format,
                       struct place place) {
    struct named_format *named = CONFIG_ADD(builder->config, formats, format_count);
    named->nickname = nickname;
    log_format_compile(&named->format, format, &builder->config->arena, place, builder->report);
}

void apply_log_format(struct builder *builder, const struct node *node) {
    if (strchr(node->words[1], '%'))
        report_add(builder->report, node->place,
                   "LogFormat: a nickname has no %%; write the format first, in quotes");
    else
        add_format(builder, node->words[1], node->words[0], node->place);
}

void apply_custom_log(struct builder *builder, const struct node *node) {
    if (builder->config->access_log_count == MAX_ACCESS_LOGS) {
        report_add(builder->report, node->place, "there are more than %d access logs",
                   MAX_ACCESS_LOGS);
        return;
    }
    struct log_config *log = CONFIG_ADD(builder->config, logs, log_count);
    builder->config->access_log_count++;
    log->path = log_path(builder, node->words[0], node->place);
    log->format_name = node->words[1];
}

static void resolve_format(struct builder *builder, struct log_config *log) {
    static const char *const built_in[][2] = {
        {"common", COMMON},
        {"combined", COMBINED},
        {"timed", COMBINED " id=%L executor=%{executor}x queue_us=%{queue_us}x run_us=%{run_us}x"},
    };
    struct config *config = builder->config;
    struct nearest nearest = {.wanted = log->format_name};
    for (size_t i = config->format_count; i-- > 0;) {
        if (strcasecmp(config->formats[i].nickname, log->format_name) == 0) {
            log->format = config->formats[i].format;
            return;
        }
        nearest_offer(&nearest, config->formats[i].nickname);
    }
    const char *format = strchr(log->format_name, '%') ? log->format_name : NULL;
    for (size_t i = 0; i < array_length(built_in); i++) {
        if (strcasecmp(built_in[i][0], log->format_name) == 0)
            format = built_in[i][1];
        nearest_offer(&nearest, built_in[i][0]);
    }
    if (format)
        log_format_compile(&log->format, format, &config->arena, log->path.place, builder->report);
    else
        report_add(builder->report, log->path.place,
                   "CustomLog: no LogFormat has the nickname \"%s\"%s", log->format_name,
                   nearest_hint(&nearest));
}

void finish_logs(struct builder *builder) {
    for (size_t i = 0; i < builder->config->access_log_count; i++)
        resolve_format(builder, &builder->config->logs[i]);
}
