/* A plugin is a Collect, Notify or ConfigCentre line. It names a type that a module provides, and
 * gives that type's options. */
#pragma once

#include "base/arena.h"
#include "config/schema/directive.h"

enum {
    MAX_PLUGINS = 16, /* per directive */
    MAX_CENTRE_ADDRESSES = 16,
};

struct plugin_option {
    const char *name;
    enum {
        OPTION_WRITTEN,
        OPTION_IN_VARIABLE,
        OPTION_IN_FILE,
    } origin;
    const char *text; /* the value, or the variable's name, or the file's absolute path */
};

enum plugin_kind {
    PLUGIN_COLLECTOR,
    PLUGIN_NOTIFIER,
    PLUGIN_CENTRE,
};

struct plugin_config {
    enum plugin_kind kind;
    size_t index; /* among the config's lines of that kind */
    struct source_pos pos;
    const char *label; /* the prefix of its errors: "Collect TYPE", "Notify NAME" */
    const char *type;
    /* For the module. Options that only the server uses are removed. */
    struct plugin_option *options;
    size_t option_count;

    int64_t every_ms;   /* of a collector or a centre; 0: the default of the centre's type */
    int64_t timeout_ms; /* of a notifier or a centre */

    /* Collectors only. */
    const char *log_path; /* or NULL */
    size_t log;           /* an index into logs_config.files */

    /* Notifiers only. */
    const char *name;
    int64_t per_minute;     /* 0: the type's default */
    unsigned kinds;         /* a bit for each alarm_kind */
    const char **executors; /* ends with NULL; or NULL for all */

    /* Config centres only. A centre's `type` is in lower case. */
    const char **addresses, *key;
    size_t address_count;
};

/* Whether the word is 1 to 32 letters, digits, '-' and '_'. Any other word may be a misplaced
 * secret, so messages must not quote it. */
bool plugin_word_is_plain(const char *word, size_t size);

/* Finds an option by name, ignoring case. NULL if there is none. */
const struct plugin_option *plugin_find_option(const struct plugin_config *plugin,
                                               const char *name);

/* Classifies a value as literal, env:VARIABLE or file:PATH. A relative path starts at `root`. */
struct plugin_option plugin_option_parse(struct arena *arena, const char *root, const char *name,
                                         const char *value);

/* Reads the option's value from the config, a variable or a file, so it may block. Returns NULL
 * after adding an error, which never contains the value. */
const char *plugin_read_option(const struct plugin_config *plugin,
                               const struct plugin_option *option, struct arena *arena,
                               struct diagnostics *diag);

/* Reads every option once, and adds an error for each that cannot be read. */
void plugins_check_options(const struct plugin_config *plugins, size_t count,
                           struct diagnostics *diag);

/* Whether any option reads the variable of `entry`, a NAME=VALUE string of the environment. */
bool plugins_use_variable(const struct plugin_config *plugins, size_t count, const char *entry);

/* ---- Directives ---- */

void apply_collect(struct builder *builder, const struct node *node);
void apply_notify(struct builder *builder, const struct node *node);
void apply_config_centre(struct builder *builder, const struct node *node);
void finish_plugins(struct builder *builder);

#define CENTRE_ROW                                                                                 \
    .syntax = "NAME ADDRESS KEY [OPTION=VALUE]...", .contexts = IN_SERVER, .extra_words = 2,       \
    .optional_words = 32, .apply = apply_config_centre

/* clang-format off */
static const struct directive plugin_rows[] = {
    {.name = "Collect", .syntax = "TYPE [OPTION=VALUE]...", .contexts = IN_SERVER,
     .optional_words = 32, .apply = apply_collect,
     .help = "Gives the server's figures to a module's collector, every=10s"},
    {.name = "Notify", .syntax = "NAME TYPE [OPTION=VALUE]...", .contexts = IN_SERVER,
     .extra_words = 1, .optional_words = 32, .apply = apply_notify,
     .help = "Sends alarms by a module's notifier; all take timeout, per-minute, executors, kinds"},
    {.name = "ConfigCentre", CENTRE_ROW,
     .help = "Takes live executor settings from a module's config centre; all take timeout, every"},
    {.name = "ConfigCenter", CENTRE_ROW,
     .help = "The same as ConfigCentre"},
    {0},
};
/* clang-format on */
