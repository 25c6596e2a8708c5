/* Parses ErrorLog, LogFormat and CustomLog, and gives each access log its format. */
#include "base/list.h"
#include "base/nearest.h"
#include "config/features/builder.h"

#define COMMON "%h %l %u %t \"%r\" %>s %b"
#define AGENT " \"%{Referer}i\" \"%{User-Agent}i\""
#define COMBINED COMMON AGENT

enum {
    MAX_ACCESS_LOGS = 16, /* of one host */
    MAX_FORMATS = 1000,   /* of one host */
    MAX_LOG_FILES = 2000, /* each takes a descriptor */
};

struct named_format {
    const char *nickname;
    struct log_format format;
};

struct word log_path(struct builder *builder, const char *path, struct source_pos pos) {
    if (path[0] == '|' || strcmp(path, "syslog") == 0 || strncmp(path, "syslog:", 7) == 0)
        diag_add(builder->diag, pos,
                 "a log cannot go to a program or to syslog; name a file, a FIFO or /dev/stdout");
    return (struct word){config_path(builder->config, path), pos};
}

size_t log_add_file(struct config *config, struct word path) {
    *CONFIG_ADD(config, logs.files, logs.file_count) = path;
    return config->logs.file_count - 1;
}

void apply_error_log(struct builder *builder, const struct node *node) {
    builder->config->logs.error_log = log_path(builder, node->words[0], node->pos);
}

void apply_log_format(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    struct indexes *own = &builder->host->logs.formats;
    if (strchr(node->words[1], '%')) {
        diag_add(builder->diag, node->pos,
                 "LogFormat: a nickname has no %%; write the format first, in quotes");
    } else if (has_room_for(builder, node->pos, own->count, MAX_FORMATS,
                            "LogFormat lines for one host")) {
        indexes_add(config, own, config->logs.format_count);
        struct named_format *named = CONFIG_ADD(config, logs.formats, logs.format_count);
        named->nickname = node->words[1];
        log_format_compile(&named->format, node->words[0], &config->arena, node->pos,
                           builder->diag);
    }
}

void apply_custom_log(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    struct host_config *host = builder->host;
    struct word path = log_path(builder, node->words[0], node->pos);
    size_t *ordinal = name_map_at(config, &config->logs.file_numbers, path.text);
    size_t file = *ordinal ? *ordinal - 1 : config->logs.file_count;
    if (!has_room_for(builder, node->pos, host->logs.access_log_count, MAX_ACCESS_LOGS,
                      "access logs for one host"))
        return;
    if (file == MAX_LOG_FILES) {
        diag_add(
            builder->diag, node->pos,
            "the access logs have more than %d files; let hosts share one, with %%v in its format",
            MAX_LOG_FILES);
        return;
    }
    if (file == config->logs.file_count)
        log_add_file(config, path);
    *ordinal = file + 1;
    *ARENA_ADD(&config->arena, host->logs.access_logs, host->logs.access_log_count) =
        (struct access_log_config){.format_name = {node->words[1], node->pos}, .file = file};
    config->logs.access_log_count++;
}

/* The host's last LogFormat with that nickname, or NULL. */
static const struct named_format *
find_format(const struct config *config, const struct host_config *host, const char *nickname) {
    for (size_t i = host->logs.formats.count; i-- > 0;)
        if (eg_strcasecmp(config->logs.formats[host->logs.formats.items[i]].nickname, nickname) ==
            0)
            return &config->logs.formats[host->logs.formats.items[i]];
    return NULL;
}

static void offer_formats(const struct config *config, const struct host_config *host,
                          struct nearest *nearest) {
    for (size_t i = host->logs.formats.count; i-- > 0;)
        nearest_offer(nearest, config->logs.formats[host->logs.formats.items[i]].nickname);
}

static void resolve_format(struct builder *builder, const struct host_config *host,
                           struct access_log_config *log) {
    static const char *const built_in[][2] = {
        {"common", COMMON},
        {"combined", COMBINED},
        {"vhost_combined", "%v:%p %h %l %u %t \"%r\" %>s %O" AGENT},
        {"timed", COMBINED " id=%L executor=%{executor}x queue_us=%{queue_us}x run_us=%{run_us}x"},
    };
    struct config *config = builder->config;
    struct word name = log->format_name;
    const struct named_format *named = find_format(config, host, name.text);
    if (named || (named = find_format(config, &config->hosts[0], name.text))) {
        log->format = named->format;
        return;
    }
    const char *format = strchr(name.text, '%') ? name.text : NULL;
    for (size_t i = 0; i < array_length(built_in); i++)
        if (eg_strcasecmp(built_in[i][0], name.text) == 0)
            format = built_in[i][1];
    if (format)
        log_format_compile(&log->format, format, &config->arena, name.pos, builder->diag);
    if (format || diag_is_full(builder->diag))
        return;
    struct nearest nearest = {.wanted = name.text};
    offer_formats(config, host, &nearest);
    offer_formats(config, &config->hosts[0], &nearest);
    for (size_t i = 0; i < array_length(built_in); i++)
        nearest_offer(&nearest, built_in[i][0]);
    diag_add(builder->diag, name.pos, "CustomLog: no LogFormat has the nickname \"%s\"%s",
             name.text, nearest_hint(&nearest));
}

void finish_logs(struct builder *builder) {
    struct config *config = builder->config;
    name_map_free(&config->logs.file_numbers);
    config->logs.access_file_count = config->logs.file_count; /* finish_plugins adds the rest */
    for (struct host_config *host = config->hosts; host < config->hosts + config->host_count;
         host++) {
        for (size_t i = 0; i < host->logs.access_log_count; i++) {
            resolve_format(builder, host, &host->logs.access_logs[i]);
            config->needs_local_address |= host->logs.access_logs[i].format.has_own_port;
        }
        if (host->logs.access_log_count == 0) {
            host->logs.access_logs = config->hosts[0].logs.access_logs;
            host->logs.access_log_count = config->hosts[0].logs.access_log_count;
        }
    }
}
