/* Parses Collect, Notify and ConfigCentre lines. Their types and the types' own options are checked
 * later, once the modules are loaded. */
#include "base/chars.h"
#include "config/features/builder.h"
#include "config/schema/value.h"

enum {
    MAX_WORD_BYTES = 32,
    MAX_ADDRESS_BYTES = 256,
    MAX_KEY_BYTES = 1024,
    DEFAULT_PERIOD_MS = 10000,
    DEFAULT_TIMEOUT_MS = 10000,
};

/* clang-format off */
static const struct directive EVERY =
    {.name = "every", .type = VALUE_DURATION, .min = 100, .max = 86400000};
static const struct directive CENTRE_EVERY =
    {.name = "every", .type = VALUE_DURATION, .min = 1000, .max = 300000};
static const struct directive TIMEOUT =
    {.name = "timeout", .type = VALUE_DURATION, .min = 100, .max = 300000};
static const struct directive PER_MINUTE =
    {.name = "per-minute", .type = VALUE_COUNT, .min = 1, .max = 6000};
static const struct directive KINDS =
    {.name = "kinds", .type = VALUE_CHOICE, .choices = alarm_kind_names,
     .syntax = "liveness, capacity, reject, queue-timeout, run-timeout, stall, stuck, crash, "
               "reload, centre-value, centre-down or settings"};
/* clang-format on */

bool plugin_word_is_plain(const char *word, size_t size) {
    return alphanumeric_length(word, "-_") >= size && size > 0 && size <= MAX_WORD_BYTES;
}

const struct plugin_option *plugin_find_option(const struct plugin_config *plugin,
                                               const char *name) {
    for (size_t i = 0; i < plugin->option_count; i++)
        if (eg_strcasecmp(plugin->options[i].name, name) == 0)
            return &plugin->options[i];
    return NULL;
}

/* ---- Options ---- */

/* Accepts name="value", although the config syntax only quotes whole words, as in "name=value". */
static const char *unquoted(struct arena *arena, const char *value) {
    size_t size = strlen(value);
    bool is_quoted = size > 1 && is_one_of(value[0], "\"'") && value[size - 1] == value[0];
    return is_quoted ? must(arena_copy(arena, value + 1, size - 2)) : value;
}

static void read_options(struct builder *builder, struct plugin_config *plugin,
                         const struct node *node, size_t first) {
    struct arena *arena = &builder->config->arena;
    plugin->options = must(arena_alloc(arena, node->word_count * sizeof *plugin->options));
    for (size_t i = first; i < node->word_count; i++) {
        const char *word = node->words[i];
        size_t size = strcspn(word, "=");
        if (!word[size] || !plugin_word_is_plain(word, size)) {
            diag_add(builder->diag, node->pos,
                     "%s: argument %zu is not an OPTION=VALUE; a list has no blanks, and any "
                     "other value with blanks needs quotes around all of it, as in \"to=a b\"",
                     plugin->label, i + 1);
            continue;
        }
        const char *name = must(arena_copy(arena, word, size));
        const char *value = unquoted(arena, word + size + 1);
        if (plugin_find_option(plugin, name))
            diag_add(builder->diag, node->pos, "%s: %s is given twice", plugin->label, name);
        else if (!*value)
            diag_add(builder->diag, node->pos, "%s: %s has no value", plugin->label, name);
        else
            plugin->options[plugin->option_count++] =
                plugin_option_parse(arena, builder->config->document->root, name, value);
    }
}

/* The value of an option that the server itself uses, or NULL. The value must be a literal. */
static const char *literal_option(struct builder *builder, struct plugin_config *plugin,
                                  const char *name) {
    const struct plugin_option *option = plugin_find_option(plugin, name);
    if (option && option->origin != OPTION_WRITTEN)
        diag_add(builder->diag, plugin->pos, "%s: %s takes no env: or file:", plugin->label, name);
    return option && option->origin == OPTION_WRITTEN ? option->text : NULL;
}

/* Like literal_option, and also removes the option so that the module does not see it. */
static const char *take_option(struct builder *builder, struct plugin_config *plugin,
                               const char *name) {
    const char *value = literal_option(builder, plugin, name);
    const struct plugin_option *option = plugin_find_option(plugin, name);
    if (option)
        plugin->options[option - plugin->options] = plugin->options[--plugin->option_count];
    return value;
}

static void take_number(struct builder *builder, struct plugin_config *plugin,
                        const struct directive *row, int64_t *number) {
    const char *value = take_option(builder, plugin, row->name);
    if (value)
        value_read(row, value, number, plugin->pos, builder->diag);
}

/* The parts between commas, ending with NULL. NULL if `value` is. */
static const char **split_list(struct arena *arena, const char *value) {
    if (!value)
        return NULL;
    const char **parts = must(arena_zalloc(arena, (strlen(value) + 2) * sizeof *parts));
    char *rest = must(arena_string(arena, value));
    for (size_t i = 0; rest; i++)
        parts[i] = strsep(&rest, ",");
    return parts;
}

/* ---- The lines ---- */

static bool may_add(struct builder *builder, const struct node *node, const char *directive,
                    size_t count, size_t leading_words) {
    if (count == MAX_PLUGINS)
        return diag_add(builder->diag, node->pos, "there are more than %d %s lines", MAX_PLUGINS,
                        directive);
    for (size_t i = 0; i < leading_words; i++)
        if (!plugin_word_is_plain(node->words[i], strlen(node->words[i])))
            return diag_add(builder->diag, node->pos,
                            "%s: a %s is up to %d letters, digits, '-' and '_'; write: %s %s",
                            directive, i + 1 < leading_words ? "name" : "type", MAX_WORD_BYTES,
                            directive, rows_find(plugin_rows, directive)->syntax);
    return true;
}

/* Reports each line of its kind before `plugin` that has the same label. */
static void check_unique(struct builder *builder, const struct plugin_config *plugin,
                         const char *advice) {
    for (const struct plugin_config *other = plugin - plugin->index; other < plugin; other++)
        if (eg_strcasecmp(other->label, plugin->label) == 0)
            diag_add(builder->diag, plugin->pos, "there is already a %s, at %s:%u%s", other->label,
                     other->pos.file, other->pos.line, advice);
}

void apply_collect(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    if (!may_add(builder, node, "Collect", config->collector_count, 1))
        return;
    struct plugin_config *plugin = CONFIG_ADD(config, collectors, collector_count);
    *plugin = (struct plugin_config){
        .kind = PLUGIN_COLLECTOR,
        .index = config->collector_count - 1,
        .pos = node->pos,
        .label = must(arena_format(&config->arena, "Collect %s", node->words[0])),
        .type = node->words[0],
        .every_ms = DEFAULT_PERIOD_MS};
    read_options(builder, plugin, node, 1);
    take_number(builder, plugin, &EVERY, &plugin->every_ms);
    const char *log = literal_option(builder, plugin, "log");
    if (log)
        plugin->log_path = log_path(builder, log, node->pos).text;
}

void apply_notify(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    if (!may_add(builder, node, "Notify", config->notifier_count, 2))
        return;
    struct plugin_config *plugin = CONFIG_ADD(config, notifiers, notifier_count);
    *plugin = (struct plugin_config){
        .kind = PLUGIN_NOTIFIER,
        .index = config->notifier_count - 1,
        .pos = node->pos,
        .label = must(arena_format(&config->arena, "Notify %s", node->words[0])),
        .type = node->words[1],
        .name = node->words[0],
        .timeout_ms = DEFAULT_TIMEOUT_MS};
    check_unique(builder, plugin, "");
    read_options(builder, plugin, node, 2);
    take_number(builder, plugin, &TIMEOUT, &plugin->timeout_ms);
    take_number(builder, plugin, &PER_MINUTE, &plugin->per_minute);
    plugin->executors = split_list(&config->arena, take_option(builder, plugin, "executors"));
    const char **kinds = split_list(&config->arena, take_option(builder, plugin, KINDS.name));
    plugin->kinds = kinds ? 0 : ~0U;
    for (int64_t kind; kinds && *kinds; kinds++)
        if (value_read(&KINDS, *kinds, &kind, node->pos, builder->diag))
            plugin->kinds |= 1U << kind;
}

/* Returns the error, or NULL. The error never quotes an address, which may contain a password. */
static const char *address_or_key_problem(const struct plugin_config *plugin) {
    for (size_t i = 0; i < plugin->address_count; i++) {
        const char *address = plugin->addresses[i];
        if (!*address || strlen(address) > MAX_ADDRESS_BYTES)
            return "an address has 1 to 256 bytes, and several have commas but no blanks between";
        if (strchr(address, '@'))
            return "credentials go into options, not into the address";
        for (size_t j = 0; j < i; j++)
            if (strcmp(address, plugin->addresses[j]) == 0)
                return "an address is given twice";
    }
    if (plugin->address_count > MAX_CENTRE_ADDRESSES)
        return "there are more than 16 addresses";
    if (!*plugin->key || has_control(plugin->key) || strlen(plugin->key) > MAX_KEY_BYTES)
        return "the key has 1 to 1024 bytes, and no control character";
    size_t size = strcspn(plugin->key, "=");
    return plugin->key[size] && plugin_word_is_plain(plugin->key, size)
               ? "the key is missing before the options"
               : NULL;
}

void apply_config_centre(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    if (!may_add(builder, node, "ConfigCentre", config->centre_count, 1))
        return;
    const char *type = lower_in_place(must(arena_string(&config->arena, node->words[0])));
    struct plugin_config *plugin = CONFIG_ADD(config, centres, centre_count);
    *plugin =
        (struct plugin_config){.kind = PLUGIN_CENTRE,
                               .index = config->centre_count - 1,
                               .pos = node->pos,
                               .label = must(arena_format(&config->arena, "ConfigCentre %s", type)),
                               .type = type,
                               .addresses = split_list(&config->arena, node->words[1]),
                               .key = node->words[2],
                               .timeout_ms = DEFAULT_TIMEOUT_MS};
    check_unique(builder, plugin, "; several addresses go in one line, with commas");
    while (plugin->addresses && plugin->addresses[plugin->address_count] &&
           plugin->address_count <= MAX_CENTRE_ADDRESSES)
        plugin->address_count++;
    const char *problem = address_or_key_problem(plugin);
    if (problem) {
        diag_add(builder->diag, node->pos, "%s: %s", plugin->label, problem);
        config->centre_count--; /* so that the module does not report the same error */
        return;
    }
    read_options(builder, plugin, node, 3);
    take_number(builder, plugin, &TIMEOUT, &plugin->timeout_ms);
    take_number(builder, plugin, &CENTRE_EVERY, &plugin->every_ms);
}

void finish_plugins(struct builder *builder) {
    struct config *config = builder->config;
    for (size_t i = 0; i < config->collector_count; i++) {
        struct plugin_config *plugin = &config->collectors[i];
        if (plugin->log_path)
            plugin->log = log_add_file(config, (struct word){plugin->log_path, plugin->pos});
    }
    for (size_t i = 0; i < config->notifier_count; i++) {
        const struct plugin_config *plugin = &config->notifiers[i];
        for (const char **name = plugin->executors; name && *name; name++) {
            char memory[512];
            struct text problem = TEXT_IN(memory);
            if (!config_find_executor(config, *name, &(size_t){0}, &problem))
                diag_add(builder->diag, plugin->pos, "%s: %s", plugin->label, text_end(&problem));
        }
    }
}
